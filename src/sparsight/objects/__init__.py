"""Objects in pictures: one estimator, whose engines are a matcher and the paper's recurrent network."""

from sparsight.objects.estimator import ObjectModel
from sparsight.objects.evaluation import Evaluation, evaluate
from sparsight.objects.outlines import draw_outlines
from sparsight.objects.results import FoundObject, HeldOut, Inspection, Recognition, Segmentation, Trace

__all__ = [
    "Evaluation",
    "FoundObject",
    "HeldOut",
    "Inspection",
    "ObjectModel",
    "Recognition",
    "Segmentation",
    "Trace",
    "draw_outlines",
    "evaluate",
]
