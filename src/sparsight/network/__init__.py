"""The dynamic overcomplete sparse network (Murray & Kreutz-Delgado, Neural Computation 19, 2007)."""

from sparsight.network.estimator import DynamicNetwork

__all__ = ["DynamicNetwork"]
