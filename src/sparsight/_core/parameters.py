"""What an estimator's parameters may be, and the check that holds them to it."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Allowed:
    """A set of values, and the words for it in a message. `a | b` allows the values of both."""

    words: str
    holds: Callable[[object], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(f"{self.words} or {other.words}", lambda value: self.holds(value) or other.holds(value))


Constraints = Mapping[str, Allowed]


def whole(low: float = -math.inf, high: float = math.inf) -> Allowed:
    """Whole numbers from `low` to `high`, both included."""
    words = f"a whole number from {low:,} " + ("up" if math.isinf(high) else f"to {high:,}")
    return Allowed(words, lambda value: isinstance(value, Integral) and low <= int(value) <= high)


def real(
    low: float = -math.inf, high: float = math.inf, closed: Literal["both", "left", "right", "neither"] = "both"
) -> Allowed:
    """Finite numbers from `low` to `high`. `closed` says which ends are included."""
    has_low, has_high = closed in ("both", "left") and low > -math.inf, closed in ("both", "right") and high < math.inf

    def holds(value: object) -> bool:
        if not isinstance(value, Real):
            return False
        return low < float(value) < high or (has_low and value == low) or (has_high and value == high)

    return Allowed(f"a number in {'[' if has_low else '('}{low:g}, {high:g}{']' if has_high else ')'}", holds)


def one_of(*choices: str) -> Allowed:
    """Any of these words."""
    return Allowed(" or ".join(map(repr, choices)), lambda value: isinstance(value, str) and value in choices)


def _is_array_like(value: object) -> bool:
    return not isinstance(value, str | np.generic) and (isinstance(value, Sequence) or hasattr(value, "shape"))


NONE = Allowed("None", lambda value: value is None)
BOOLEAN = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_))
ARRAY = Allowed("a list or an array", _is_array_like)
PATH = Allowed("a path", lambda value: isinstance(value, str | os.PathLike))
COUNT = whole(1, 2**31 - 1)
SEED = whole(0, 2**32 - 1) | Allowed("a RandomState", lambda value: isinstance(value, np.random.RandomState)) | NONE
JOBS = Allowed("a whole number other than 0", lambda value: isinstance(value, Integral) and value != 0) | NONE


def check_parameters(constraints: Constraints, values: Mapping[str, object], owner: str) -> None:
    """Raise a ValueError for the first of `values` that its constraint does not allow."""
    for name, allowed in constraints.items():
        if not allowed.holds(values[name]):
            raise ValueError(f"The {name!r} parameter of {owner} must be {allowed.words}, not {values[name]!r}.")
