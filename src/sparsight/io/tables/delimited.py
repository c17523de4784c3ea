"""CSV, TSV and the like: the separator is worked out from the content, and Arrow splits the text."""

import re
from collections import Counter
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import chain
from typing import IO

import numpy as np
import pyarrow as pa
from charset_normalizer import from_bytes
from pyarrow import compute as pc
from pyarrow import csv

from sparsight._core.compute.runner import Runner
from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.words import KIND_OF_WORD, LINE_END, PLAIN_NUMBER, CellBlock, encode

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = ["::", "\t", ";", "|", ","]  # on a tie the rarer in ordinary text wins
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_QUOTED, _IN_QUOTES = re.compile(r'"(?<![^\s,;|]")[^"]*(?:""[^"]*)*"'), str.maketrans("", "", ' \t\n",;|')
_MARKDOWN = re.compile(r"(?m)^(```.*|[|: ]*---[-|: ]*)$")  # a fence or a rule, pasted with the table
_UNUSED = "\x1f"
_BLOCK_SIZE, _SAMPLED_LINES = 1 << 19, 100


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
    start = "\n".join(start.split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES])
    start = _QUOTED.sub(lambda cell: cell[0].translate(_IN_QUOTES) or "''", start) if '"' in start else start
    lines = [line[:2000].strip(" ") for line in start.split("\n") if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    if all(re.fullmatch(r"[\[{(][^\]})]*[\]})]", line) for line in lines):  # each line is one list
        return "\t"
    scores = {}
    for separator in [*_SEPARATORS, " "]:
        rows = [line.split(separator, 20)[:20] for line in lines if separator in line]
        cells = Counter(filter(str.strip, chain.from_iterable(rows)))
        n_values = sum(n for cell, n in cells.items() if _is_value(cell.strip().lower().replace(",", ".")))
        share_split, share_values = len(rows) / len(lines), n_values / max(cells.total(), 1)
        scores[separator] = (share_values if share_values > 0.5 and share_split > 0.3 else 0, share_split)
    best = max(_SEPARATORS, key=scores.__getitem__)
    if scores[best][1] <= 0.5 and scores[" "][0] > scores[best][0]:
        return " "
    if scores[best][1] == 0:
        return " " if spaces_may_separate and scores[" "][1] else ","
    return best


def _is_value(word: str) -> bool:
    return word in KIND_OF_WORD or re.match(PLAIN_NUMBER, word) is not None


def split(text: IO[str], separator: str) -> RawCells:
    """Arrow's reader takes only rows of one length, so it is given one column: each cell on a line of its own.

    Baskets, titles and very wide tables then go the same way as ordinary rows, and as fast.
    """
    starts, lines = [np.zeros(1, np.int32)], [np.ones(1, np.int32)]

    def blocks() -> Iterator[str]:
        is_first = True
        while block := text.read(_BLOCK_SIZE) + text.readline():
            yield _mended(block, separator, is_first)
            is_first = False

    def pieces(runner: Runner) -> Iterator[CellBlock]:
        unfinished = ""  # a row whose quote is closed only in the next block
        for block, parts in runner.map(lambda block: (block, _split_block(block, separator)), blocks()):
            if len(unfinished) > _BLOCK_SIZE:
                break
            piece, ends, breaks = _split_block(block := unfinished + block, separator) if unfinished else parts
            is_whole = len(ends) > 0 and ends[-1] == len(piece.places)
            unfinished = "" if is_whole else block.split("\n", breaks.max(initial=0))[-1]
            if len(ends):
                starts.append(starts[-1][-1] + ends)
                lines.append(lines[-1][-1] + breaks)
                yield CellBlock(piece.entries, piece.places[: ends[-1]], piece.are_measurements)
        if unfinished:
            raise ValueError(f"line {lines[-1][-1]} is not valid CSV: a quote is never closed. Mend that line.")

    with text, Runner() as runner:
        words, codes = encode(pieces(runner))
    return RawCells(words, codes, np.concatenate(starts), np.concatenate(lines)[:-1], "line", separator)


def _split_block(block: str, separator: str) -> tuple[CellBlock, np.ndarray, np.ndarray]:
    """The cells of some lines, and the numbers of cells and of lines up to the end of each row."""
    has_quotes = '"' in block
    mark = separator if len(separator.encode()) == 1 else _UNUSED  # one byte, which is replaced fastest
    column = block.replace(separator, mark).encode().replace(b"\n", f"{LINE_END}\n".encode())
    column = column.translate(bytes.maketrans((_UNUSED + mark).encode(), b" \n"))
    cells = csv.read_csv(
        pa.BufferReader(column),
        csv.ReadOptions(use_threads=False, block_size=len(column) + 1, column_names=["cell"]),
        csv.ParseOptions(delimiter=_UNUSED, newlines_in_values=has_quotes, ignore_empty_lines=False),
        csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
    )[0]
    entries, places, _ = piece = CellBlock.of(cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks())
    ends = np.flatnonzero(np.asarray(pc.ends_with(entries, LINE_END)).take(places)).astype(np.int32)
    if not has_quotes:
        return piece, ends + 1, np.arange(1, len(ends) + 1, dtype=np.int32)
    breaks = np.asarray(pc.count_substring(entries, LINE_END)).take(places).cumsum(dtype=np.int32)[ends]
    entries = pc.replace_substring(pc.replace_substring(entries, f"{LINE_END}\n", " "), "\n", separator)  # in quotes
    return piece._replace(entries=entries), ends + 1, breaks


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
