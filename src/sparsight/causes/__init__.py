"""Binary Maximal Causes: overlapping causes in yes/no data."""

from sparsight.causes.estimator import BinaryMaximalCauses
from sparsight.causes.selection import Selection, select_causes

__all__ = ["BinaryMaximalCauses", "Selection", "select_causes"]
