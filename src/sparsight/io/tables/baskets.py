"""Files with a basket on each line: the names or numbers of the items that are present."""

import re
from dataclasses import replace

import numpy as np

from sparsight.io.tables.cells import CellCollector, Cells
from sparsight.io.tables.choosing import choose
from sparsight.io.tables.columns import column_names
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.header import row_on_line
from sparsight.io.tables.items import are_numbered, incidence, occur_once, with_copies
from sparsight.io.tables.meanings import (
    BLANK,
    TEXT,
    UNKNOWN,
    Meanings,
    is_id_heading,
    is_item_heading,
    name_key,
)
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.table import Table, numbered
from sparsight.io.wording import count, some_of

_LIST_SEPARATOR = re.compile(r"[,;|]")


def read_baskets(cells: Cells, meanings: Meanings, options: TableOptions, expected: Expected | None) -> Table:
    """Each line is a basket. Only the first column can be an ID."""
    if _has_lists_in_cells(cells):
        cells = _unfolded(cells)
        meanings, options = Meanings.of(cells, options), replace(options, id=options.id or "1")
    rows = np.flatnonzero(cells.filled)
    comments = [code for code, word in enumerate(cells.words) if word.startswith(("# ", "% "))]
    rows = rows[~np.isin(cells.codes[cells.starts[rows]], comments)]
    n_above, header = _above_baskets(cells, meanings, rows, options.header)
    above, rows = rows[:n_above], rows[n_above:]
    n_rows = len(rows)
    if n_above and occur_once(cells, above):
        rows = np.setdiff1d(rows, with_copies(cells, above), assume_unique=True)
    if not len(rows):
        raise ValueError("it has no baskets. If its header is one, give --header 0.")
    is_kept = np.zeros(len(cells.lengths), bool)
    is_kept[rows] = True
    is_item = np.repeat(is_kept, cells.lengths) & (meanings.kinds[cells.codes] & (BLANK | UNKNOWN) == 0)
    firsts = cells.codes[cells.starts[rows]]
    names = column_names(header, len(header)) if header else [numbered(0)]
    if options.id is not None and choose(names, [options.id], "--id") != [0]:
        raise ValueError("only the first column of baskets can be the ID. Give --id 1.")
    has_id = options.id is not None or _starts_with_id(cells, meanings, rows, header, expected)
    starts_with_count = not has_id and len(rows) > 3 and (meanings.numbers[firsts] == cells.filled[rows] - 1).all()
    if has_id or starts_with_count:
        is_item[cells.starts[rows]] = False
    row_of_cell = np.repeat(np.cumsum(is_kept, dtype=np.int32) - 1, cells.lengths)
    values, items = incidence(cells, row_of_cell[is_item], cells.codes[is_item], len(rows))
    table = Table(values, items, lists_items=True)
    if has_id:
        id_name = header[0] if header and header[0] else "id"
        table = Table(values, items, cells.texts(firsts), id_name, lists_items=True).noting(id=id_name)
    notes = [f"skipped {count(n_above, cells.place)} above the baskets"] if n_above else []
    if len(rows) < n_rows:
        notes.append(f"skipped {count(n_rows - len(rows), 'repeat')} of that")
    return table.noting(*notes, *(["left out the item counts"] if starts_with_count else []))


def _has_lists_in_cells(cells: Cells) -> bool:
    """Whether each line is an ID and one cell that holds the whole basket, such as "milk, bread"."""
    if cells.filled.max() != 2 or cells.lengths.max() != 2:
        return False
    ids, lists = cells.matrix(np.flatnonzero(cells.filled == 2)[:1000]).T
    n_lists = sum(bool(_LIST_SEPARATOR.search(word)) for word in cells.texts(lists))
    return len(np.unique(ids)) == len(ids) and n_lists > len(lists) / 3


def _unfolded(cells: Cells) -> Cells:
    collector = CellCollector()
    for row, line in enumerate(cells.lines.tolist()):
        name, items = (*cells.texts(cells.row(row)), "", "")[:2]
        collector.add(line, [name, *_LIST_SEPARATOR.split(items.strip("[]{}"))])
    return replace(collector.finish(cells.place, cells.separator), has_header=cells.has_header)


def _above_baskets(
    cells: Cells, meanings: Meanings, rows: np.ndarray, header_line: int | None
) -> tuple[int, list[str] | None]:
    """How many rows come before the first basket, and the header among them.

    Any line could be a basket, so a title must show itself: by an empty line below it, or as words above numbers.
    """
    if header_line is not None:
        row = row_on_line(cells, header_line) if header_line else None
        return (0, None) if row is None else (int(np.searchsorted(rows, row)) + 1, cells.texts(cells.row(row)))
    if cells.has_header:
        return 1, cells.texts(cells.row(0))
    top = [cells.row(row) for row in rows[:10]]
    n_above = 0
    is_numbered = not any((meanings.kinds[cells.row(row)] & TEXT).any() for row in rows[len(rows) // 2 :][:50])
    gaps = np.flatnonzero(np.diff(rows) > 1)
    for at, codes in enumerate(top[:-1]):
        words = cells.texts(codes[codes > 0])
        if any(map(is_item_heading, words)) and _is_header_of_baskets(cells, rows[at], words):
            return at + 1, cells.texts(codes)
        is_set_apart = 0 < len(gaps) < len(rows) / 4 and at == gaps[0] < 4 and occur_once(cells, rows[: at + 1])
        if is_set_apart or (is_numbered and at == n_above and (meanings.kinds[codes] & TEXT).any()):
            n_above = at + 1
    if n_above == 0 and _stands_out(cells, meanings, rows):
        line, words = cells.lines[rows[0]], cells.texts(top[0][top[0] > 0])
        raise ValueError(
            f"{cells.place} {line} ({some_of(words)}) shares no item with any other, so it may be a title or a header. "
            f"Give --header {line} to skip it, or --header 0 if it is a basket."
        )
    return n_above, None


def _stands_out(cells: Cells, meanings: Meanings, rows: np.ndarray) -> bool:
    """Whether the first row is words found nowhere else, in a file where hardly any other row is."""
    if len(rows) < 8 or not (meanings.kinds[cells.row(rows[0])] & TEXT).any():
        return False
    is_repeated = np.bincount(cells.codes) > 1
    is_repeated[0] = False
    is_alone = np.array([not is_repeated[cells.row(row)].any() for row in rows[:1000]])
    return bool(is_alone[1:].mean() < 0.05 and occur_once(cells, rows[:1]))


def _is_header_of_baskets(cells: Cells, row: int, words: list[str]) -> bool:
    are_headings = all(is_item_heading(word) for word in words[1:])
    return are_headings and occur_once(cells, np.array([row]))


def _starts_with_id(
    cells: Cells, meanings: Meanings, rows: np.ndarray, header: list[str] | None, expected: Expected | None
) -> bool:
    firsts = cells.codes[cells.starts[rows]]
    if len(np.unique(firsts)) < len(rows) or cells.filled[rows].max() < 2:
        return False
    if header is not None and len(header) > 1:
        return is_id_heading(header[0]) or not is_item_heading(header[0])
    if expected is not None and expected.layout == "baskets":
        is_known = [name_key(word) in expected.known_names for word in cells.texts(firsts)]
        if expected.id is not None:
            return not all(is_known) or bool((meanings.kinds[firsts] & TEXT == 0).all())
        if any(is_known):
            return False
    if len(rows) >= 20 and (np.diff(meanings.numbers[firsts]) == 1).all():
        return True
    uses = np.bincount(cells.codes)
    uses[0] = 0
    # In a short file of item numbers, first items that occur once are just chance.
    look_like_ids = are_numbered(cells, firsts) and (meanings.kinds[cells.row(rows[-1])] & TEXT).any()
    return bool((uses[firsts] == 1).all() and uses.max() > 1 and (len(rows) >= 20 or look_like_ids))
