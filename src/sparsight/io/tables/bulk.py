"""Large delimited text, split by Arrow on all cores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from sparsight._core.compute.runner import Runner
from sparsight.io.tables.cells import CellCollector, Cells

_PLAIN_OR_QUOTED = '^(?:[^"]*| *"[^"]*")$'
# With fewer decimals there are few different numbers, and a comma might group thousands.
_LONG_NUMBER = r"^[+-]?[0-9]{1,20}[.,][0-9]{4,}([eE][+-]?[0-9]{1,2})?$"


class _Block(NamedTuple):
    """Some lines. `cells` are places in `words`, and the rows end at `ends` among them."""

    words: Any
    cells: np.ndarray
    ends: np.ndarray
    measurements: np.ndarray  # for each word, its value if it is one, and else NaN


@dataclass(frozen=True)
class _Words(Sequence[Any]):
    """Python's strings, and then Arrow's, which become Python's only when they are asked for."""

    listed: Sequence[str]
    rest: Any

    def __len__(self) -> int:
        return len(self.listed) + len(self.rest)

    def __getitem__(self, code: Any) -> Any:
        return self.listed[code] if code < len(self.listed) else self.rest[code - len(self.listed)].as_py()


def split_bulk(texts: Iterable[str], separator: str, top: str | None) -> Cells | None:
    """Split blocks of whole lines, or return None if a quoted cell holds a separator, a quote or a line end.

    Given the `top` lines of a table of measurements, which hardly ever repeat, it codes those without looking them up.
    Numbers in the top lines are the exception, as they may be column names that come again.
    """
    at_the_top = None if top is None else _split(top, separator)
    split = partial(_split, separator=separator, ordinary=at_the_top and at_the_top.words)
    collector, spellings, numbers = CellCollector(), [], [np.empty(0)]
    with Runner() as runner:
        for block in runner.map(split, texts):
            if block is None:
                return None
            is_word = np.isnan(block.measurements)
            code_of = -(np.cumsum(~is_word) + sum(map(len, numbers))).astype(np.int32)  # −1, −2, ... for now
            code_of[is_word] = collector.encode(block.words.filter(is_word).to_pylist())
            collector.add_rows(code_of.take(block.cells), block.ends)
            spellings.append(block.words.filter(~is_word))
            numbers.append(block.measurements[~is_word])
    cells = collector.finish("line", separator)
    if not sum(map(len, numbers)):
        return cells
    codes = np.where(cells.codes < 0, len(cells.words) + ~cells.codes, cells.codes)
    words = _Words(cells.words, pa.chunked_array(spellings))
    return replace(cells, words=words, codes=codes, measurements=np.concatenate(numbers))


def _split(text: str, separator: str, ordinary: Any = None) -> _Block | None:
    lines = compute.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    if separator == " ":
        rows = compute.ascii_split_whitespace(compute.ascii_trim_whitespace(lines))
    else:
        rows = compute.split_pattern(lines, separator)
    cells = rows.flatten().dictionary_encode()
    words = cells.dictionary
    if '"' in text:
        if not compute.all(compute.match_substring_regex(words, _PLAIN_OR_QUOTED)).as_py():
            return None
        words = compute.replace_substring(words, '"', "")
    measurements = np.full(len(words), np.nan) if ordinary is None else _measurements(words, ordinary)
    return _Block(words, cells.indices.to_numpy(), rows.offsets.to_numpy()[1:], measurements)


def _measurements(words: Any, ordinary: Any) -> np.ndarray:
    """Whole numbers are left as words, since they may be IDs."""
    is_number = compute.and_not(compute.match_substring_regex(words, _LONG_NUMBER), compute.is_in(words, ordinary))
    plain = compute.replace_substring(compute.if_else(is_number, words, None), ",", ".")
    numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(numbers == np.floor(numbers), np.nan, numbers)
