"""Files with a basket on each line: the names or numbers of the items that are present."""

import re

import numpy as np
from scipy import sparse

from sparsight.io import limits
from sparsight.io.folders import natural_order
from sparsight.io.tables.answers import list_mark
from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import (
    DATE,
    ID_HEADING,
    ITEM_HEADING,
    SAMPLE_HEADING,
    choose,
    column_names,
    has_digit,
    item_key,
    tidy_name,
)
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import ColumnPlan, ReadingPlan
from sparsight.io.tables.table import Table
from sparsight.io.tables.words import GAP, NO, TEXT, UNKNOWN, YES, Words
from sparsight.io.wording import count, some_of

_SAMPLE_ROWS, _SAMPLE_CELLS, _MANY_ROWS = 1000, 1 << 18, 20
_MOST_COPIES = 0.1  # of a title, as a share of the rows
_NOT_AN_ITEM = re.compile(r"""^[\[{<@"]|[\]}>"]$|\w[=:]\S|[a-z]{3}[.!?:]$""")  # signs of markup, settings and prose


def holds_baskets(cells: RawCells, options: TableOptions, model: ModelInputs | None) -> bool:
    """Whether there is evidence of baskets: lines of different lengths, whose words recur at different places."""
    rows = cells.filled_rows[cells.row_on_line(options.header) if options.header else 0 :][:_SAMPLE_ROWS]
    sample = cells.matrix(rows[: max(8, _SAMPLE_CELLS // int(cells.lengths[rows].max()))])
    words, is_given = cells.words, cells.words.kinds[sample] & GAP == 0
    if options.layout not in (None, "baskets") or not is_given.any():
        return False
    extents = np.where(is_given.any(axis=1), sample.shape[1] - is_given[:, ::-1].argmax(axis=1), 0)
    by_model, is_sure = model is not None and model.lists_items, options.layout == "baskets"
    if options.split or list_column(words, sample[:, : extents.max()], model, is_sure) is not None:
        return False
    if is_sure:
        return True
    if options.given.keys() & {"item", "value", "one_hot", "categories", "ordered"} or options.transpose:
        return False
    if model is not None and not by_model and any(column.role != "yes/no" for column in model.sources):
        return False
    if _holds_values(words, sample, is_given) and not (by_model and extents.max() == 1):
        return False
    is_regular = _is_regular(extents) or len(set(extents.tolist())) == 1
    if model is not None and by_model:
        firsts = words.spell(sample[extents == np.bincount(extents).argmax(), 0])
        are_items = model.share_known(firsts) >= 0.5 and not (
            model.plan.layout == "pairs" and is_regular and firsts[-1].isdigit()
        )
        has_no_ids = are_items and model.share_known(words.spell(sample[:, 1:][is_given[:, 1:]])) >= 0.5 * (
            extents.max() > 1
        )
        may_be_long = model.plan.layout == "pairs" or len(set(firsts)) < len(firsts)
        return has_no_ids or not (is_regular and may_be_long and extents.max() > 1)
    steps = np.diff(words.numbers[sample], axis=1)
    if cells.separator == " " and np.sum(steps > 0) >= _MANY_ROWS and not (steps <= 0).any() and extents.max() > 2:
        return True  # item numbers in ascending order, as in the FIMI files
    header = cells.header or words.spell(sample[extents.argmax() if extents[:5].max() == extents.max() else 0])
    is_ragged = (cells.separator is not None or cells.is_bare) and len(set(cells.lengths[rows].tolist())) > 1
    return _shows_baskets(words, sample, is_given, extents, header, is_ragged, is_regular)


def _shows_baskets(
    words: Words,
    sample: np.ndarray,
    is_given: np.ndarray,
    extents: np.ndarray,
    header: list[str],
    is_ragged: bool,
    is_regular: bool,
) -> bool:
    same = np.where(
        np.isnan(words.numbers[sample]), -1.5 - sample, words.numbers[sample]
    )  # stored numbers have many codes
    ordered = np.sort(np.where(is_given, same, np.nan), axis=1)
    share_repeating = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1).mean()
    items, item_of, uses = np.unique(same[is_given], return_inverse=True, return_counts=True)
    n_places = np.bincount(np.unique(item_of + len(items) * np.nonzero(is_given)[1]) % len(items))
    moves = uses[n_places > 1].sum() > 0.4 * uses[uses > 1].sum()
    is_short = is_given.sum(axis=1) < extents.max()
    is_packed = not is_short.any() or np.mean((is_given.sum(axis=1) == extents)[is_short]) > 0.9
    texts = words.spell(sample[is_given][:5000])
    if (
        not is_packed
        or share_repeating > 0.5
        or np.mean([bool(_NOT_AN_ITEM.search(text)) for text in texts]) > 0.04 + 3 / len(texts)
    ):
        return False
    are_numbers = np.mean(words.kinds[sample[is_given]] & TEXT > 0) < 0.5
    first = _first_item_column(header)
    if is_regular:  # each has three items, or each respondent has three answers: only item headings tell
        if (
            moves
            and not are_numbers
            and share_repeating < 0.05
            and len(sample) >= _MANY_ROWS
            and extents.max() > 2
            and first is None
        ):
            raise ValueError(
                "its columns share their words, so each line may list items or hold answers to several questions. "
                "Give --layout baskets or --layout table."
            )
        return bool(
            moves and first is not None and not are_numbers and share_repeating < 0.05 and len(header) - first > 1
        )
    is_named = all(header[1:]) and not set(header[1:]) & set(texts[len(header) :]) and first is None
    if is_ragged:
        return bool(moves or len(sample) < _MANY_ROWS or (not is_named and 2 * np.sum(uses == 1) < uses.sum()))
    return bool(moves and share_repeating <= (0.05 if is_named else 0.1 if are_numbers else 1)) and not (
        is_named and are_numbers
    )


def list_column(words: Words, sample: np.ndarray, model: ModelInputs | None, is_sure: bool) -> int | None:
    """In a file of at most three columns, the one whose cells hold whole baskets, such as "milk, bread"."""
    for column in range(sample.shape[1] if sample.shape[1] <= 3 else 0)[::-1]:
        texts = words.spell(sample[words.kinds[sample[:, column]] & TEXT > 0, column])
        is_evident = (
            is_sure and sample.shape[1] < 3 and 3 * sum(bool(re.search("[,;|]", text)) for text in texts) > len(texts)
        )
        if list_mark(texts, model.known_names if model and model.lists_items else (), is_evident):
            return column
    return None


def _holds_values(words: Words, sample: np.ndarray, is_given: np.ndarray) -> bool:
    """Whether the cells below any header and beside any ID are largely yes, no or measurements."""
    top = min(len(sample) - 1, max(2, len(sample) // 2))
    body = (slice(top, None), slice(1 if sample.shape[1] > 1 else 0, None))
    codes = sample[body][is_given[body]]
    if not len(codes):
        return bool((words.kinds[sample[top:]] & (YES | NO | UNKNOWN)).any())
    return bool(np.mean((words.kinds[codes] & (YES | NO) > 0) | (np.modf(words.numbers[codes])[0] ** 2 > 0)) > 1 / 3)


def _is_regular(extents: np.ndarray) -> bool:
    """Whether the rows are equally long, but for a title or a few slips."""
    below_title = extents[extents.argmax() : -1]
    parts = [extents, *([below_title] if len(below_title) >= 3 else [])]
    return len(extents) > 1 and any(np.bincount(part).max() > 0.9 * len(part) for part in parts)


def _first_item_column(header: list[str]) -> int | None:
    """Where the items start, if a row ends in a heading such as "items" or in a series such as "dx1, dx2"."""
    names = [*header]
    while names and not names[-1]:
        names.pop()
    series = [re.fullmatch(r"(.*?)([0-9]{1,6})\)?", name) for name in names]
    first = len(names) - 1
    while first > 0 and (this := series[first]) and (last := series[first - 1]):
        if (last[1], int(last[2]) + 1) != (this[1], int(this[2])):
            break
        first -= 1
    if first < len(names) - 1 and (start := series[first]) and int(start[2]) <= 2:
        return first
    return first if names and ITEM_HEADING.fullmatch(names[first]) else None


def read_baskets(cells: RawCells, options: TableOptions, model: ModelInputs | None) -> Table:
    """Each line is a basket. Columns before the items may hold an ID and labels."""
    words, rows = cells.words, np.arange(len(cells.lines)) if cells.is_bare else cells.filled_rows
    firsts = np.unique(cells.codes[cells.starts[rows]])
    comments = firsts[[word.startswith(("# ", "% ")) and not cells.is_bare for word in words.spell(firsts)]]
    n_lines, rows = len(rows), rows[~np.isin(cells.codes[cells.starts[rows]], comments)]
    skipped = {"of comments": n_lines - len(rows)}
    n_above, header = (0, cells.header) if cells.is_bare else _above_baskets(cells, rows, options.header, model)
    above, rows = rows[:n_above], rows[n_above:]
    if header and (cells.lengths == len(header)).all() and len(header) > 1:  # padded, so an empty row is a basket
        rows = np.union1d(
            rows, [row for row in np.flatnonzero(cells.filled == 0) if row > above.max(initial=-1)]
        ).astype(int)
    skipped["above the baskets"], n_lines = n_above, len(rows)
    if n_above and _occur_once(cells, above):
        rows = np.setdiff1d(rows, _with_copies(cells, above), assume_unique=True)
    if not len(rows):
        raise ValueError("it has no baskets. If its header is one, give --header 0.")
    columns = _leading_columns(cells, rows, header, options, model)
    carried, is_item = {}, words.kinds[cells.codes] & GAP == 0
    for at, column in enumerate(columns):
        places = (cells.starts[rows] + at)[cells.lengths[rows] > at]
        codes = np.zeros(len(rows), np.int32)
        codes[cells.lengths[rows] > at], is_item[places] = cells.codes[places], False
        carried[column.name] = words.spell(codes)
    basket_of = np.full(len(cells.lengths), -1, np.int32)
    basket_of[rows] = np.arange(len(rows))
    baskets = np.repeat(basket_of, cells.lengths)
    is_item &= baskets >= 0
    items, column_of = number_items(words, cells.codes[is_item])
    notes = [f"skipped {count(number, cells.place)} {what}" for what, number in skipped.items() if number]
    notes += [f"skipped {count(n_lines - len(rows), 'repeat')} of that"] * (len(rows) < n_lines)
    plan = ReadingPlan(layout="baskets", columns=tuple(columns), notes=tuple(notes), had_header=header is not None)
    ids = plan.named("id")
    values = incidence(baskets[is_item], column_of, (len(rows), len(items)))
    id_name = ids[0] if ids and header and ids[0] in header else "id"
    labels = {name: carried[name] for name in plan.named("label")}
    return Table(values, items, carried[ids[0]] if ids else None, id_name, labels, lists_items=True, plan=plan)


def number_items(words: Words, codes: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The items in natural order, each in its commonest spelling, and the number of each code's item."""
    uses = np.bincount(codes)
    used = np.flatnonzero(uses)
    used = used[np.argsort(uses[used], kind="stable")]
    limits.check_shape(1, len(used))
    items, numbers = order_items(words.spell(used))
    column_of = np.zeros(len(uses), np.int32)
    column_of[used] = numbers
    return items, column_of[codes]


def order_items(texts: list[str]) -> tuple[list[str], list[int]]:
    """The different items in natural order, each in its last spelling, and the number of each text's item."""
    keys = list(map(item_key, texts))
    spelling = dict(zip(keys, texts, strict=True))
    column_of = {key: at for at, key in enumerate(sorted(spelling, key=natural_order))}
    return [tidy_name(spelling[key]) for key in column_of], [column_of[key] for key in keys]


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """1 for each pair of a row and a column, however often it occurs."""
    limits.check_shape(*shape)
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float32)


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
        first = _first_item_column(texts)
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
    if n_above == 0 and len(rows) >= 8 and (cells.words.kinds[cells.row(rows[0])] & TEXT).any():
        is_repeated = np.bincount(cells.codes) > 1
        is_alone = [not is_repeated[codes[codes > 0]].any() for codes in map(cells.row, rows[1:_SAMPLE_ROWS])]
        if np.mean(is_alone) < 0.05 and _occur_once(cells, rows[:1]):
            line, codes = cells.lines[rows[0]], cells.row(rows[0])
            raise ValueError(
                f"{cells.place} {line} ({some_of(cells.words.spell(codes[codes > 0]))}) shares no item with any other, "
                f"so it may be a title or a header. Give --header {line} to skip it, or --header 0 if it is a basket."
            )
    return n_above, None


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
    n_named = max([*ids, *labels], default=-1) + 1
    if header and len(header) > 1:
        is_id = ID_HEADING.fullmatch(header[0]) or SAMPLE_HEADING.fullmatch(header[0])
        first = _first_item_column(header)
        n_named = max(n_named, int(bool(is_id)) if first is None else first)
    columns: list[ColumnPlan] = []
    for at, name in enumerate(names[:-1]):
        codes = cells.codes[(cells.starts[rows] + at)[cells.lengths[rows] > at]]
        if at >= n_named and (len(codes) < len(rows) or not codes.all()):
            break
        has_id = bool(ids) or any(column.role == "id" for column in columns)
        if len(rows) > 3 and at not in ids and np.array_equal(cells.words.numbers[codes], cells.filled[rows] - at - 1):
            columns.append(ColumnPlan(name, "left out", detail="counts of the items"))
        elif at in ids or (not has_id and at not in labels and (at < n_named or _are_ids(cells, codes, model))):
            columns.append(ColumnPlan(name, "id"))
        elif at < n_named or all(map(DATE.fullmatch, cells.words.spell(codes[:_SAMPLE_ROWS]))):
            columns.append(ColumnPlan(name, "label"))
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
    if len(codes) >= _MANY_ROWS and (np.diff(cells.words.numbers[codes]) == 1).all():
        return True
    uses = np.bincount(cells.codes)
    # In a short file of item numbers, first items that occur once are just chance.
    look_like_ids = all(map(has_digit, texts)) and (cells.words.kinds[cells.row(cells.filled_rows[-1])] & TEXT).any()
    return bool((uses[codes] == 1).all() and uses[1:].max() > 1 and (len(codes) >= _MANY_ROWS or look_like_ids))
