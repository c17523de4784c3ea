"""CSV, TSV and the like: the separator is worked out from the content."""

import codecs
import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from charset_normalizer import from_bytes

from sparsight.io import limits
from sparsight.io.tables.cells import CellCollector, Cells
from sparsight.io.tables.meanings import is_value

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the first that fits is taken
_SEPARATORS = "\t;|,"  # on a tie the rarer in ordinary text wins
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_LINE_END = re.compile(r"\r{0,2}\n|\r")
_MARKDOWN = re.compile(r"```|[|: ]*---[-|: ]*$")  # a fence or a rule, pasted with the table
_OTHER_TEXT = re.compile(
    r'\s*(\[\s*[\[{]|\{\s*"'  # JSON
    r"|<(?!NA>)[!?a-zA-Z]+[ >]|@relation"  # markup, ARFF
    r"|[-+.0-9]+( [0-9]+:[-+.0-9e]+)+ ?[\r\n])"  # SVMlight
)
_TOP_LINES = 50
_BLOCK_SIZE = 1 << 20
_WORTH_IMPORTING_ARROW = 3 << 20


def read_delimited(
    data: bytes,
    name: str,
    separator: str | None,
    encoding: str | None,
    usual_separator: str | None,
    has_measurements: bool,
) -> Cells:
    """Split text into cells. `usual_separator` is for a file that shows none of its own."""
    text = _decode(data, encoding)
    if stated := re.match(r'"?sep=(.)"?(?=[\r\n])', text):  # a first line meant for Excel
        text, separator = text[stated.end() :], separator or stated[1]
    if separator is None:
        spaces_may_separate = not re.search(r"(?i)\.[ct]sv", name) and usual_separator in (None, " ")
        separator = _find_separator(text, spaces_may_separate)
    separator = _NAMED_SEPARATORS.get(separator, separator)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError("--separator must be one character, or 'tab' or 'space'.")
    n_lines = max(text.count("\n"), text.count("\r"), 1)
    limits.check_cells(n_lines, text.count(separator) // n_lines + 1)
    is_large = len(text) >= _WORTH_IMPORTING_ARROW
    return (split_simple(text, separator, has_measurements) if is_large else None) or split_any(text, separator)


def _decode(data: bytes, encoding: str | None) -> str:
    try:
        wanted = _ENCODINGS if encoding is None else [codecs.lookup(encoding).name.removesuffix("-sig")]
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding}. Try --encoding cp1252, shift_jis or gbk.") from None
    # The threshold is lifted because the library takes tables of digits and commas for noise.
    matches = from_bytes(data, cp_isolation=wanted, threshold=100, preemptive_behaviour=False, enable_fallback=False)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in (text := str(match)):
        raise ValueError("it is not a table in a known format, or it is text in another encoding: give --encoding.")
    if _OTHER_TEXT.match(text):
        raise ValueError("it looks like JSON, HTML, XML, ARFF or SVMlight. Save the table as CSV or Matrix Market.")
    return text


def _find_separator(text: str, spaces_may_separate: bool) -> str:
    """The separator that yields the most yes/no values and numbers, or else the one that splits the most lines."""
    lines = [line[:5000] for line in re.split(r"[\r\n]+", text[: 1 << 20], maxsplit=200)[:200] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    scores = {}
    for separator in _SEPARATORS + " ":
        rows = (next(_reader(iter([line.strip(" ")]), separator)) for line in lines)
        split_rows = [row for row in rows if len(row) > 1]
        cells = [cell for row in split_rows for cell in row[:20] if cell.strip()]
        share_split = len(split_rows) / max(len(lines), 1)
        share_values = sum(map(is_value, cells)) / max(len(cells), 1)
        scores[separator] = (share_values if share_values > 0.5 and share_split > 0.3 else 0, share_split)
    best = max(_SEPARATORS, key=scores.__getitem__)
    if scores[best][1] <= 0.5 and scores[" "][0] > scores[best][0]:
        return " "
    if scores[best][1] == 0:
        return " " if spaces_may_separate and scores[" "][1] else ","
    return best


def _reader(lines: Iterator[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def split_any(text: str, separator: str) -> Cells:
    collector = CellCollector()
    lines = (line for block in _blocks(text) for line in block.split("\n"))
    lines = ("" if _MARKDOWN.match(line) else line for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" ") for line in lines)
    reader = _reader(chain((line + "\n" for line in lines), ["\n"]), separator)
    row: list[str] = []
    line_number = 1
    try:
        for row in reader:
            collector.add(line_number, row)
            row_start, line_number = line_number, reader.line_num + 1
        if row:  # the empty line that was added at the end has become part of a cell
            line_number = row_start
            raise csv.Error("a quote is never closed")
    except csv.Error as error:
        raise ValueError(
            f"line {line_number} is not valid CSV ({error}). Check its quotes, or give --separator."
        ) from None
    return collector.finish("line", separator)


def split_simple(text: str, separator: str, has_measurements: bool = False) -> Cells | None:
    """As `split_any` and several times faster, but None for text whose quotes matter."""
    from sparsight.io.tables.bulk import split_bulk

    top = "\n".join(next(_blocks(text), "").split("\n")[:_TOP_LINES]) if has_measurements else None
    return split_bulk(_blocks(text), separator, top)


def _blocks(text: str) -> Iterator[str]:
    """Whole lines, joined by \\n whatever they ended in. `str.splitlines` would also split at characters in cells."""
    start = 0
    while start < len(text):
        line_end = _LINE_END.search(text, start + _BLOCK_SIZE)
        stop = line_end.end() if line_end else len(text)
        block = text[start:stop]
        if "\r" in block:
            block = block.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        yield block.removesuffix("\n")
        start = stop
