"""Objects in pictures: sparse codes, the dynamic network, and a top-down check of its hypotheses."""

from sparsight.objects.estimator import ObjectModel
from sparsight.objects.evaluation import Evaluation, evaluate
from sparsight.objects.results import FoundObject, Segmentation, Trace

__all__ = ["Evaluation", "FoundObject", "ObjectModel", "Segmentation", "Trace", "evaluate"]
