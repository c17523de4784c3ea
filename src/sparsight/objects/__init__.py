"""Objects in pictures: sparse codes, the dynamic network, and a top-down check of its hypotheses."""

from sparsight.objects.estimator import ObjectModel
from sparsight.objects.results import FoundObject, Segmentation, Trace

__all__ = ["FoundObject", "ObjectModel", "Segmentation", "Trace"]
