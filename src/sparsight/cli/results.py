"""Results as CSV or JSON, written block by block."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparsight._core.persist.safe_write import replacing
from sparsight.cli.outputs import TABLES, check_extension
from sparsight.io.wording import made_unique

if TYPE_CHECKING:
    from sparsight.io import Table

_NUMBER_FORMAT = "%.7g"
_CELLS_PER_WRITE = 1 << 16
_MAX_BLOCK_ROWS, _MAX_BLOCK_CELLS = 1 << 15, 1 << 22
_FORMULA = re.compile(r"(?![+-]?[0-9]*\.?[0-9]+\Z)\s*[=+\-@]|[\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def block_rows(n_columns: int) -> int:
    """How many rows to work on at a time."""
    return max(1, min(_MAX_BLOCK_ROWS, _MAX_BLOCK_CELLS // n_columns))


def by_block(answer: Callable[[Any], Any], table: "Table") -> Iterator[Any]:
    """`answer` for some rows at a time, as the `blocks` of `write_results`."""
    step = block_rows(table.shape[1])
    return (answer(table.values[start : start + step]) for start in range(0, table.shape[0], step))


def write_results(
    output: Path | None,
    columns: Sequence[str],
    blocks: Iterable[Any],
    *,
    table: "Table | None" = None,
    as_json: bool = False,
) -> None:
    """Write rows to `output` or standard output: as CSV, TSV for a `.tsv`, or a JSON list for `as_json` or a `.json`.

    Each block is some rows: a 2-D array, a sparse matrix, or a list of rows of text, numbers, None and lists. Pass a
    generator to keep memory flat, or `[rows]` for a small result. With `table`, there is one row for each of the
    table's, and its ID and label columns come first.
    """
    suffix = "" if output is None else output.suffix.lower()
    if output is not None:
        check_extension(output, TABLES)
    carried = {} if table is None else table.carried
    names = made_unique([*map(str, columns), *carried])  # a clash renames the carried column, not the result
    names = names[len(columns) :] + names[: len(columns)]
    leads: Iterator[tuple[Any, ...]] = zip(*carried.values(), strict=True) if carried else repeat(())
    pieces = chain.from_iterable(_pieces(block, max(1, _CELLS_PER_WRITE // len(names))) for block in blocks)
    if as_json or suffix == ".json":
        texts = _json(names, leads, pieces)
    else:
        texts = _delimited(names, leads, pieces, "\t" if suffix == ".tsv" else ",")
    sys.stdout.flush()
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as file:
        for text in texts:
            file.write(text.encode(errors="surrogateescape"))  # file names need not be valid UTF-8
        file.flush()


def _pieces(block: Any, n_rows: int) -> Iterator[Any]:
    for start in range(0, block.shape[0] if hasattr(block, "shape") else len(block), n_rows):
        piece = block[start : start + n_rows]
        yield piece.toarray() if hasattr(piece, "toarray") else piece


def _delimited(names: list[str], leads: Iterator[Any], pieces: Iterable[Any], separator: str) -> Iterator[str]:
    header = separator.join(map(_cell, names)) + "\n"  # held back, so that an early error leaves no output
    for piece in pieces:
        kind = piece.dtype.kind if hasattr(piece, "dtype") else "O"
        if kind in "biuf":
            lines = list(map(separator.join, _spelled(piece, _NUMBER_FORMAT if kind == "f" else "%d")))
        else:
            lines = [separator.join(map(_cell, row)) for row in piece]
        rows = zip(islice(leads, len(lines)), lines, strict=True)
        yield header + "".join(separator.join([*map(_cell, lead), line]) + "\n" for lead, line in rows)
        header = ""
    yield header


def _spelled(numbers: Any, number_format: str) -> list[list[str]]:
    """Most cells of filled tables and of codes are 0 or 1, and need no formatting. The rest take one call."""
    import numpy as np

    is_one = numbers == 1
    texts, is_other = np.array(["0", "1"], object).take(is_one), (numbers != 0) & ~is_one
    others = tuple(numbers[is_other].tolist())
    texts[is_other] = ((number_format + ",") * len(others) % others).replace("nan", "").split(",")[:-1]
    return texts.tolist()


def _cell(value: Any) -> str:
    value = _plain(value)
    if value is None:
        return ""
    if isinstance(value, int | float):
        return _NUMBER_FORMAT % value if isinstance(value, float) else str(int(value))
    text = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
    if _FORMULA.match(text):  # a spreadsheet would run it
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _json(names: list[str], leads: Iterator[Any], pieces: Iterable[Any]) -> Iterator[str]:
    opening = "[\n"
    for piece in pieces:
        rows = zip(islice(leads, len(piece)), _plain(piece), strict=True)
        records = (dict(zip(names, (*lead, *row), strict=True)) for lead, row in rows)
        yield opening + ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
        opening = ",\n"
    yield "[]\n" if opening == "[\n" else "\n]\n"


def _plain(value: Any) -> Any:
    """The value in Python's own types, with floats rounded as in CSV and None for what JSON cannot hold."""
    if type(value) is str:  # the commonest case
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return float(_NUMBER_FORMAT % value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value
