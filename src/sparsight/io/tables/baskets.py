"""Reading files with a basket on each line: the names or numbers of the items that are present."""

import numpy as np

from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.evidence import MANY_ROWS
from sparsight.io.tables.items import incidence, number_items
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import (
    DATE,
    ID_HEADING,
    SAMPLE_HEADING,
    choose,
    column_names,
    first_item_column,
    has_digit,
)
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import ColumnPlan, ReadingPlan
from sparsight.io.tables.table import Table
from sparsight.io.tables.words import GAP, TEXT
from sparsight.io.wording import count, some_of

_SAMPLE_ROWS = 1000
_MOST_COPIES = 0.1  # of a title, as a share of the rows
_COMMENT_STARTS = ("# ", "% ", "@CONVERTED", "@ITEM=")  # the last two are SPMF's


def read_baskets(cells: RawCells, options: TableOptions, model: ModelInputs | None) -> Table:
    """Each line is a basket. Columns before the items may hold an ID and labels."""
    rows, header, notes = _basket_rows(cells, options.header, model)
    columns, carried = _leading_columns(cells, rows, header, options, model), {}
    basket_of_row = np.full(len(cells.lines), -1, np.int32)
    basket_of_row[rows] = np.arange(len(rows))
    baskets = np.repeat(basket_of_row, cells.lengths)
    for at, column in enumerate(columns):
        carried[column.name] = cells.words.spell(cells.column(rows, at))
        baskets[(cells.starts[rows] + at)[cells.lengths[rows] > at]] = -1
    is_item = (baskets >= 0) & (cells.words.kinds[cells.codes] & GAP == 0)
    names, items = number_items(cells.words, cells.codes[is_item])
    plan = ReadingPlan(layout="baskets", columns=tuple(columns), notes=notes, options=options, had_header=bool(header))
    id_name = next(iter(plan.named("id")), "")
    return Table(
        incidence(baskets[is_item], items, (len(rows), len(names))),
        column_names=names,
        row_names=carried.get(id_name),
        id_name=id_name if id_name and id_name in (header or ()) else "id",
        labels={name: carried[name] for name in plan.named("label")},
        lists_items=True,
        plan=plan,
    )


def _basket_rows(
    cells: RawCells, header_line: int | None, model: ModelInputs | None
) -> tuple[np.ndarray, list[str] | None, tuple[str, ...]]:
    """The rows that are baskets, the header, and notes on the other rows."""
    if cells.is_bare:
        return np.arange(len(cells.lines)), cells.header, ()
    firsts = cells.column(cells.filled_rows, 0)
    starts = np.unique(firsts)
    comments = starts[[word.startswith(_COMMENT_STARTS) for word in cells.words.spell(starts)]]
    rows = cells.filled_rows[~np.isin(firsts, comments)]
    n_above, header = _above_baskets(cells, rows, header_line, model)
    above, baskets = rows[:n_above], rows[n_above:]
    if n_above and _occur_once(cells, above):
        baskets = np.setdiff1d(baskets, _with_copies(cells, above), assume_unique=True)
    if not len(baskets):
        raise ValueError("it has no baskets. If its header is one, give --header 0.")
    skipped = {
        "of comments": (len(firsts) - len(rows), cells.place),
        "above the baskets": (n_above, cells.place),
        "of that": (len(rows) - n_above - len(baskets), "repeat"),
    }
    if header and first_item_column(header) == 0 and cells.separator and (cells.lengths == max(len(header), 2)).all():
        empty = np.flatnonzero(cells.filled == 0)  # in a padded file these are baskets, not spacing
        baskets = np.union1d(baskets, empty[empty > above[-1]])
    return baskets, header, tuple(f"skipped {count(*lines)} {what}" for what, lines in skipped.items() if lines[0])


def _above_baskets(
    cells: RawCells, rows: np.ndarray, header_line: int | None, model: ModelInputs | None
) -> tuple[int, list[str] | None]:
    """How many rows come before the first basket, and the header among them.

    Any line could be a basket, so a title must show itself: by an empty line below it, or as words above numbers.
    """
    if header_line is not None:
        row = cells.filled_rows[cells.row_on_line(header_line)] if header_line else -1
        return int(np.searchsorted(rows, row, "right")), cells.words.spell(cells.row(row)) if header_line else None
    are_numbers = not (cells.words.kinds[cells.matrix(rows[len(rows) // 2 :][:50])] & TEXT).any()
    n_above, gaps = 0, np.flatnonzero(np.diff(rows) > 1)
    for at, row in enumerate(rows[:-1][:10]):
        texts, has_text = cells.words.spell(cells.row(row)), (cells.words.kinds[cells.row(row)] & TEXT).any()
        first = first_item_column(texts)
        is_from_pandas = first is not None and texts[first] == "0" and not any(texts[:first]) and at == n_above
        if is_from_pandas and cells.separator != " " and len(texts) == cells.lengths[rows[at:]].min():
            return at + 1, texts
        if model is not None and model.share_known(texts):
            return n_above, None
        if first is not None and has_text and _occur_once(cells, rows[at : at + 1]):
            return at + 1, texts
        is_set_apart = 0 < len(gaps) < len(rows) / 4 and at == gaps[0] < 4 and _occur_once(cells, rows[: at + 1])
        if is_set_apart or (are_numbers and at == n_above and has_text):
            n_above = at + 1
    if n_above == 0 and _stands_out(cells, rows):
        line, texts = cells.lines[rows[0]], list(filter(None, cells.words.spell(cells.row(rows[0]))))
        raise ValueError(
            f"{cells.place} {line} ({some_of(texts)}) shares no item with any other, so it may be a title or a header. "
            f"Give --header {line} to skip it, or --header 0 if it is a basket. If it names questions, give "
            "--layout table."
        )
    return n_above, None


def _stands_out(cells: RawCells, rows: np.ndarray) -> bool:
    """Whether the first row is words found nowhere else, in a file where hardly any other row is."""
    if len(rows) < 8 or not (cells.words.kinds[cells.row(rows[0])] & TEXT).any() or not _occur_once(cells, rows[:1]):
        return False
    sample = cells.matrix(rows[1:_SAMPLE_ROWS])
    return bool(((np.bincount(cells.codes)[sample] > 1) & (sample > 0)).any(axis=1).mean() > 0.95)


def _with_copies(cells: RawCells, rows: np.ndarray) -> np.ndarray:
    """These rows and all that repeat one of them, as titles and headers do where files were joined."""
    copies = [rows]
    for row in rows:
        same = np.flatnonzero(cells.lengths == cells.lengths[row])
        for place, code in enumerate(cells.row(row)):
            same = same[cells.codes[cells.starts[same] + place] == code]
        copies.append(same)
    return np.unique(np.concatenate(copies))


def _occur_once(cells: RawCells, rows: np.ndarray) -> bool:
    """Whether the words of these rows are found nowhere else but in a few whole copies of them."""
    copies = _with_copies(cells, rows)
    codes = np.concatenate([*map(cells.row, copies if len(copies) <= len(cells.filled_rows) * _MOST_COPIES else rows)])
    return np.count_nonzero(np.isin(cells.codes, codes[codes > 0])) == np.count_nonzero(codes)


def _leading_columns(
    cells: RawCells, rows: np.ndarray, header: list[str] | None, options: TableOptions, model: ModelInputs | None
) -> list[ColumnPlan]:
    """The columns before the items: those that a header or an option names, or IDs, dates and counts of the items."""
    names = column_names([*(header or []), *[""] * 9], 0)
    ids, labels = choose(names, [options.id] if options.id else [], "--id"), choose(names, options.label, "--label")
    n_named, is_id_heading = max([*ids, *labels], default=-1) + 1, False
    if header and len(header) > 1:
        is_id_heading = bool(ID_HEADING.fullmatch(header[0]) or SAMPLE_HEADING.fullmatch(header[0]))
        n_named = max(n_named, int(is_id_heading) if (first := first_item_column(header)) is None else first)
    columns: list[ColumnPlan] = []
    for at, name in enumerate(names):
        codes = cells.column(rows, at)
        may_be_id = not ids and at not in labels and all(column.role != "id" for column in columns)
        if at < n_named:
            is_id = at in ids or (may_be_id and (is_id_heading or len(np.unique(codes)) == len(codes)))
        else:
            is_id = may_be_id and bool(codes.all()) and _are_ids(cells, codes, model)
        if len(rows) > 3 and at not in ids and np.array_equal(cells.words.numbers[codes], cells.filled[rows] - at - 1):
            columns.append(ColumnPlan(name, "left out", detail="counts of the items"))
        elif is_id or at < n_named or all(map(DATE.fullmatch, cells.words.spell(codes[:_SAMPLE_ROWS]))):
            columns.append(ColumnPlan(name, "id" if is_id else "label"))
        else:
            break
    return columns


def _are_ids(cells: RawCells, codes: np.ndarray, model: ModelInputs | None) -> bool:
    if len(np.unique(codes)) < len(codes) or cells.filled.max() < 2:
        return False
    texts, are_texts = cells.words.spell(codes[:_SAMPLE_ROWS]), cells.words.kinds[codes] & TEXT > 0
    if model is not None and model.lists_items:
        if model.plan.named("id") and (model.share_known(texts) < 1 or not are_texts.any()):
            return model.plan.layout == "baskets" or not model.share_known(texts)
        if model.share_known(texts):
            return False
    if len(codes) >= MANY_ROWS and (np.diff(cells.words.numbers[codes]) == 1).all():
        return True
    uses = np.bincount(cells.codes)
    # In a short file of item numbers, first items that occur once are just chance.
    look_like_ids = all(map(has_digit, texts)) and (cells.words.kinds[cells.row(cells.filled_rows[-1])] & TEXT).any()
    return bool((uses[codes] == 1).all() and uses[1:].max() > 1 and (len(codes) >= MANY_ROWS or look_like_ids))
