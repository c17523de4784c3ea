"""CSV, TSV and the like: the separator is worked out from the content, and Arrow splits the text."""

import re
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from typing import IO, Any

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import compute as pc
from pyarrow import csv

from sparsight.io import limits
from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.words import KIND_OF_WORD, LINE_END, PLAIN_NUMBER, encode

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = ["::", "\t", ";", "|", ","]  # on a tie the rarer in ordinary text wins
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_QUOTED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*"')
_MARKDOWN = re.compile(r"(?m)^(```.*|[|: ]*---[-|: ]*)$")  # a fence or a rule, pasted with the table
_UNUSED = "\x1f"
_BLOCK_SIZE = 1 << 20


def open_text(data: bytes, encoding: str | None) -> IO[str]:
    """The text, with every kind of line end as \\n."""
    try:
        wanted = _ENCODINGS if encoding is None else [TextIOWrapper(BytesIO(), encoding).encoding.removesuffix("-sig")]
    except LookupError:
        raise ValueError(f"there is no encoding called {encoding}. Try --encoding cp1252, shift_jis or gbk.") from None
    # The threshold is lifted because the library takes tables of digits and commas for noise.
    matches = from_bytes(data, cp_isolation=wanted, threshold=100, preemptive_behaviour=False, enable_fallback=False)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match)[:_BLOCK_SIZE]:
        raise ValueError("it is not a table in a known format, or it is text in another encoding: give --encoding.")
    return TextIOWrapper(BytesIO(data), "utf-8-sig" if match.encoding == "utf_8" else match.encoding)


def choose_separator(start: str, given: str | None, spaces_may_separate: bool) -> str:
    """The separator that yields the most yes/no values and numbers, or else the one that splits the most lines."""
    if given is not None:
        separator = _NAMED_SEPARATORS.get(given, given)
        if not separator or separator.strip(separator[0]) or separator[0] in '"\r\n':
            raise ValueError("--separator must be one character, or 'tab' or 'space'.")
        return separator
    if stated := re.match(r'"?sep=(.)"?\n', start):  # a first line meant for Excel
        return stated[1]
    start = _QUOTED.sub(lambda cell: re.sub(r'[\s",;|]', "", cell[0]) or "''", start)
    lines = [line[:2000].strip(" ") for line in start.split("\n", 200)[:200] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    if all(re.fullmatch(r"[\[{(][^\]})]*[\]})]", line) for line in lines):  # each line is one list
        return "\t"
    scores = {}
    for separator in [*_SEPARATORS, " "]:
        rows = [line.split(separator, 20)[:20] for line in lines if separator in line]
        cells = [cell.strip().lower() for row in rows for cell in row if cell.strip()]
        n_values = sum(cell in KIND_OF_WORD or bool(re.match(PLAIN_NUMBER, cell.replace(",", "."))) for cell in cells)
        share_split, share_values = len(rows) / len(lines), n_values / max(len(cells), 1)
        scores[separator] = (share_values if share_values > 0.5 and share_split > 0.3 else 0, share_split)
    best = max(_SEPARATORS, key=scores.__getitem__)
    if scores[best][1] <= 0.5 and scores[" "][0] > scores[best][0]:
        return " "
    if scores[best][1] == 0:
        return " " if spaces_may_separate and scores[" "][1] else ","
    return best


def split(text: IO[str], separator: str) -> RawCells:
    """Arrow's reader takes only rows of one length, so it is given one column: each cell on a line of its own.

    Baskets, titles and very wide tables then go the same way as ordinary rows, and as fast.
    """
    column, n_lines, n_cells, has_quotes = pa.BufferOutputStream(), 0, 0, False
    with text:
        while block := text.read(_BLOCK_SIZE) + text.readline():
            block = _mended(block, separator, is_first=not n_lines)
            n_lines, has_quotes = n_lines + block.count("\n"), has_quotes or '"' in block
            n_cells += block.count(separator)
            limits.check_cells(n_lines, n_cells // n_lines + 1)
            column.write(block.replace("\n", LINE_END + "\n").replace(separator, "\n").replace(_UNUSED, " ").encode())
    if not n_lines:
        raise ValueError("it is empty.")
    starts, lines = [np.zeros(1, np.int32)], [np.ones(1, np.int32)]

    def cells(source: Any) -> Iterator[Any]:
        n_cells = n_breaks = 0
        for batch in csv.open_csv(
            source,
            csv.ReadOptions(use_threads=False, block_size=_BLOCK_SIZE, column_names=["cell"]),
            csv.ParseOptions(delimiter=_UNUSED, newlines_in_values=has_quotes, ignore_empty_lines=False),
            csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
        ):
            piece = batch[0]
            ends = np.flatnonzero(pc.ends_with(piece, LINE_END))
            breaks = np.arange(1, len(ends) + 2)  # up to each row's end, and to the end of the piece
            if has_quotes and b"\n" in piece.buffers()[2].to_pybytes():  # in quotes, undo the replacements
                breaks = np.cumsum(pc.count_substring(piece, LINE_END))[np.append(ends, -1)] + np.append(0 * ends, 1)
                piece = pc.replace_substring(pc.replace_substring(piece, LINE_END + "\n", " "), "\n", separator)
            starts.append((n_cells + ends + 1).astype(np.int32))
            lines.append((n_breaks + breaks[:-1] + 1).astype(np.int32))
            n_cells, n_breaks = n_cells + len(piece), n_breaks + int(breaks[-1]) - 1
            yield piece

    pieces = cells(column.getvalue())
    del column
    try:
        words, codes = encode(pieces)
    except pa.ArrowInvalid:  # a cell longer than a block
        codes = None
    if codes is None or len(codes) != np.concatenate(starts)[-1]:
        line = np.concatenate(lines)[-1]
        raise ValueError(f"line {line} is not valid CSV: a quote is never closed, or a cell is over 1 MB. Mend it.")
    return RawCells(words, codes, np.concatenate(starts), np.concatenate(lines)[:-1], "line", separator)


def _mended(block: str, separator: str, is_first: bool) -> str:
    """Whole lines, without what people and programs put round the cells."""
    block = block.replace(LINE_END, " ") + "\n" * (not block.endswith("\n"))
    if is_first:
        block = re.sub(r'\A"?sep=."?\n', "\n", block)
    if "`" in block or ("-" in block[:10_000] and "---" in block[:10_000]):
        block = _MARKDOWN.sub("", block)
    if separator == " ":
        block = block.replace("\t", " ")
        while "  " in block:
            block = block.replace("  ", " ")
        return block.replace(" \n", "\n").replace("\n ", "\n").lstrip(" ")
    return re.sub(f'({re.escape(separator)}) +"(?!")', r'\1"', block) if '"' in block and ' "' in block else block
