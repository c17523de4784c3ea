"""The paper's system: one recurrent network that names, completes, imagines, segments and detects centred objects."""

from sparsight.objects.recurrent.engine import NetworkEngine

__all__ = ["NetworkEngine"]
