"""Plots, reports and the page to explore a model with. Each plot takes and returns Matplotlib axes."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
