"""CSV, TSV and the like: the separator is worked out from the content."""

import codecs
import csv
import re
from collections.abc import Iterator
from io import StringIO

from charset_normalizer import from_bytes

from sparsight.io import limits
from sparsight.io.cells import CellCollector, Cells
from sparsight.io.meanings import is_value

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the first that fits is taken
_SEPARATORS = "\t;|,"  # on a tie the rarer in ordinary text wins
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_LINE = re.compile(r"[^\r\n]*(?:\r*\n|\r|\Z)")
_SHORTEST_RUN = 8


def read_delimited(
    data: bytes,
    name: str,
    separator: str | None = None,
    encoding: str | None = None,
    usual_separator: str | None = None,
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
    return _split(text, separator)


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
    if re.match(r'\s*(\[\s*[\[{]|\{\s*"|<[!?a-zA-Z]+[ >]|@relation)', text) and not text.startswith("<NA>"):
        raise ValueError("it looks like JSON, HTML, XML or ARFF. Save the table as CSV.")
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


def _reader(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split(text: str, separator: str) -> Cells:
    collector = CellCollector()
    line_number, row_start, run, at_end = 0, 1, "", False

    def lines() -> Iterator[str]:
        nonlocal line_number, run, at_end
        for line_number, line in enumerate(_lines_of(text), 1):
            if separator == " ":
                line = line.replace("\t", " ").strip(" ")
            if line_number == row_start:  # otherwise this line continues a quoted cell
                line, run = ("", "") if line.startswith("```") else _cut_run(line, separator)  # a Markdown fence
            yield line + "\n"
        at_end = True

    try:
        for row in _reader(lines(), separator):
            if at_end:
                raise csv.Error("a quote is never closed")
            collector.add(row_start, row, run)
            row_start = line_number + 1
    except csv.Error as error:
        raise ValueError(
            f"line {row_start} is not valid CSV ({error}). Check its quotes, or give --separator."
        ) from None
    return collector.finish("line", separator)


def _lines_of(text: str) -> Iterator[str]:
    """Lines with any ending, a megabyte at a time. `str.splitlines` would also split at characters inside cells."""
    start = 0
    while start < len(text):
        stop = _LINE.match(text, min(start + (1 << 20), len(text))).end()  # type: ignore[union-attr]
        yield from (line.rstrip("\n") for line in StringIO(text[start:stop].replace("\r\r\n", "\n"), newline=None))
        start = stop


def _cut_run(line: str, separator: str) -> tuple[str, str]:
    """Take the one-character cells off the end of a line. Most yes/no data is such a run, and it needs no parsing."""
    if len(line) <= 2 * _SHORTEST_RUN or line[-2] != separator:
        return line, ""
    gaps = line[-2:0:-2]
    cut = len(line) - 2 * (len(gaps) - len(gaps.lstrip(separator)))
    head, run = line[:cut], line[cut + 1 :: 2]
    if len(run) < _SHORTEST_RUN or not run.isascii() or separator in run or '"' in run or head.count('"') % 2:
        return line, ""
    return head, run
