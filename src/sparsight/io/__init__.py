"""Users' files: tables, signals and images. The formats and options are described in docs/inputs.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
