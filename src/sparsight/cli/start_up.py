"""Shortening a command's start, most of which goes to imports."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# scikit-learn imports these for a function or two that no command calls. They take longer than all the rest of it.
_NOT_NEEDED_YET = ("pandas", "scipy.stats")


class _StandIn(ModuleType):
    """Imports the real module if it is used after all. `importlib`'s lazy modules load at any `import` of them."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def import_scikit_learn() -> None:
    """Import it without what it does not need yet. Later imports of those modules get the real ones."""
    stand_ins = [_StandIn(name) for name in _NOT_NEEDED_YET]
    for stand_in in stand_ins:
        sys.modules.setdefault(stand_in.__name__, stand_in)
    try:
        import_module("sklearn")
    finally:
        for stand_in in stand_ins:
            stand_in.withdraw()
