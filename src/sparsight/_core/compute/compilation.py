"""The one way in which kernels are compiled and cached."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Everything that vectorised sums need, but not "nnan" or "ninf": NaN marks a missing value.
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
_PACKAGE = Path(__file__).parents[2]
# The package imports from itself in this form only, which a test holds it to.
_OWN_IMPORT = re.compile(r"^from sparsight([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a serial function of arrays and scalars that Python calls. It releases the GIL and is cached on disk."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(_named_after_its_source(function)))
    except RuntimeError:  # no writable cache folder, as on a read-only installation without a home
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. Leaving out its Python wrapper shortens the first compilation."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def _named_after_its_source(function: Any) -> Any:
    """A copy whose qualified name ends in a hash of all the source that it can reach.

    Numba files cached code under that name, and itself watches only the kernel's own file. Without the hash, a kernel
    would keep the old callees and constants of other files after an upgrade.
    """
    twin = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    twin.__qualname__ = f"{function.__qualname__}_{_hash_of_reach(Path(function.__code__.co_filename))}"
    return twin


@cache
def _hash_of_reach(file: Path) -> str:
    reached, waiting = set(), [file]
    while waiting:
        if (path := waiting.pop()) not in reached and path.is_file():
            reached.add(path)
            waiting += _imported_files(path)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(reached))).hexdigest()[:12]


@cache
def _imported_files(file: Path) -> list[Path]:
    """The files of this package that the imports at the top of `file` may refer to."""
    files = []
    for module, names in _OWN_IMPORT.findall(file.read_text(encoding="utf-8")):
        home = _PACKAGE.joinpath(*module.split("."))
        if home.is_dir():
            files += [home / f"{name}.py" for name in ("__init__", *re.findall(r"\w+", names))]
        else:
            files.append(home.with_suffix(".py"))
    return files
