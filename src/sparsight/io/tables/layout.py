"""Whether cells list items. The evidence is rows of different lengths, whose words recur at different places."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from sparsight.io.tables.answers import LIST_MARK, list_mark
from sparsight.io.tables.cells import RawCells, Rectangle
from sparsight.io.tables.evidence import MANY_ROWS
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import first_item_column, numbered_series, places_of
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import ColumnPlan
from sparsight.io.tables.words import GAP, NO, TEXT, UNKNOWN, YES, Words, encode_texts

_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 1 << 18
_NOT_AN_ITEM = re.compile(r"""^[\[{<"]|[\]}>"]$|\w=\S|[a-z]{3}[.!?:]$""")  # signs of markup, settings and prose
_SELDOM = 0.05


class _ItemSigns(NamedTuple):
    are_packed: bool  # no gap comes before an item
    move: bool  # the words that recur do so in different columns
    recur: bool
    share_repeating: float  # of the rows that hold a word twice, as answers do and items seldom
    are_numbers: bool

    @classmethod
    def of(cls, words: Words, sample: np.ndarray) -> Self:
        is_given, numbers = words.kinds[sample] & GAP == 0, words.numbers[sample]
        same = np.where(is_given, np.where(np.isnan(numbers), -1.5 - sample, numbers), np.nan)  # 1 has several codes
        ordered, n_given = np.sort(same, axis=1), is_given.sum(axis=1)
        items, item_of, uses = np.unique(same[is_given], return_inverse=True, return_counts=True)
        n_places = np.bincount(np.unique(item_of + len(items) * np.nonzero(is_given)[1]) % max(len(items), 1))
        return cls(
            are_packed=bool(np.sum(n_given < _extents(is_given)) <= 0.1 * np.sum(n_given < n_given.max())),
            move=bool(uses[n_places > 1].sum() > 0.4 * uses[uses > 1].sum()),
            recur=bool(2 * np.sum(uses == 1) < uses.sum()),
            share_repeating=(ordered[:, 1:] == ordered[:, :-1]).any(axis=1).mean(),
            are_numbers=bool(2 * np.sum(np.isnan(numbers[is_given])) < uses.sum()),
        )


def holds_baskets(cells: RawCells, options: TableOptions, model: ModelInputs | None) -> bool:
    """In doubt the answer is no, since the reader of tables refuses what it does not understand."""
    rows = cells.filled_rows[cells.row_on_line(options.header) if options.header else 0 :][:_SAMPLE_ROWS]
    sample = cells.matrix(rows[: max(8, _SAMPLE_CELLS // int(cells.lengths[rows].max()))])
    words, is_given = cells.words, cells.words.kinds[sample] & GAP == 0
    extents, is_sure = _extents(is_given), options.layout == "baskets"
    if options.split or not is_given.any() or has_list_column(words, sample[:, : extents.max()], model, is_sure):
        return False
    if (
        options.layout
        or options.transpose
        or options.given.keys() & {"item", "value", "one_hot", "categories", "ordered"}
    ):
        return is_sure
    if model is not None and not model.lists_items and any(column.role != "yes/no" for column in model.sources):
        return False
    if _holds_values(words, sample, is_given) and not (model and model.lists_items and extents.max() == 1):
        return False
    if model is not None and model.lists_items:
        headings, top = model.plan.named("item", "several answers"), words.spell(np.unique(sample[:10]))
        has_headings = headings and -1 not in places_of(headings, [*(cells.header or ()), *top])
        return not has_headings and _lists_known_items(words, sample, extents, model)
    steps = np.diff(words.numbers[sample], axis=1)
    if cells.separator == " " and np.sum(steps > 0) >= MANY_ROWS and not (steps <= 0).any() and extents.max() > 2:
        return True  # item numbers in ascending order, as in the FIMI files
    middle = rows[len(rows) // 4 : -3] if len(rows) >= MANY_ROWS else rows  # titles and footers are short in any file
    is_ragged = (cells.separator is not None or cells.is_bare) and np.ptp(cells.lengths[middle]) > 0
    header = cells.header or words.spell(sample[extents.argmax() if extents[:10].max() == extents.max() else 0])
    return _shows_baskets(words, sample, extents, header, bool(is_ragged))


def _shows_baskets(words: Words, sample: np.ndarray, extents: np.ndarray, header: list[str], is_ragged: bool) -> bool:
    signs, texts = _ItemSigns.of(words, sample), words.spell(sample[words.kinds[sample] & GAP == 0][:5000])
    n_foreign = sum(bool(_NOT_AN_ITEM.search(text)) for text in texts if not text.startswith("@"))
    if not signs.are_packed or signs.share_repeating > 0.5 or n_foreign > 3 + _SELDOM * len(texts):
        return False
    first, is_long = first_item_column(header), len(sample) >= MANY_ROWS
    if _is_regular(extents):  # each has three items, or each respondent has three answers: only headings tell
        may_be = signs.move and not signs.are_numbers and signs.share_repeating < _SELDOM
        if may_be and first is None and is_long and extents.max() > 2:
            raise ValueError(
                "its columns share their words, so each line may list items or hold answers to several questions. "
                "Give --layout baskets or --layout table."
            )
        return may_be and first is not None and first < len(header) - 1
    uses = Counter(texts)
    if first is None and all(uses[name] == 1 for name in header[1:]) and (is_long or not is_ragged):  # column names
        return signs.move and not signs.are_numbers and signs.share_repeating < _SELDOM and not numbered_series(header)
    if is_ragged:
        return signs.move or signs.recur or not is_long
    return signs.move and not (signs.are_numbers and signs.share_repeating > _SELDOM)


def _lists_known_items(words: Words, sample: np.ndarray, extents: np.ndarray, model: ModelInputs) -> bool:
    """For a model of items, a file is baskets unless it may be long form and its first column is not items."""
    firsts, was_long = words.spell(sample[extents == np.bincount(extents).argmax(), 0]), model.plan.layout == "pairs"
    if not _is_regular(extents) or extents.max() == 1 or not (was_long or len(set(firsts)) < len(firsts)):
        return True
    seconds = words.spell(sample[extents > 1, 1])
    return min(map(model.share_known, (firsts, seconds))) >= 0.5 and not (was_long and firsts[-1].isdigit())


def has_list_column(words: Words, sample: np.ndarray, model: ModelInputs | None, is_sure: bool) -> bool:
    """Whether a file of at most three columns has one whose cells hold whole baskets, such as "milk, bread"."""
    for column in sample.T if sample.shape[1] <= 3 else ():
        texts = words.spell(column[words.kinds[column] & TEXT > 0])
        are_marked = 3 * sum(bool(re.search("[,;|]", text)) for text in texts) > len(texts)
        known = model.known_names if model and model.lists_items else ()
        if list_mark(texts, known, is_sure and sample.shape[1] < 3 and are_marked):
            return True
    return False


def with_series_joined(data: Rectangle, model: ModelInputs | None) -> Rectangle:
    """Columns such as dx1, dx2, dx3 that list items between them become one column with several answers."""
    for stem, columns in numbered_series(data.header or []):
        if model is not None:
            is_list = stem in model.plan.named("several answers")
        else:
            is_list = all(data.kinds[columns] & (TEXT | YES | NO) <= TEXT) and bool(data.kinds[columns[0]] & TEXT)
            signs = is_list and _ItemSigns.of(data.words, data.codes[:_SAMPLE_ROWS, columns[:100]])
            is_list = bool(signs and signs.are_packed and signs.move and signs.share_repeating < _SELDOM)
        if is_list and stem not in data.names and (model is not None or len(data.codes) >= MANY_ROWS):
            listed = np.where(data.words.kinds[data.codes[:, columns]] & GAP, 0, data.codes[:, columns])
            rows = zip(*map(data.words.spell, listed.T), strict=True)
            more, joined = encode_texts([LIST_MARK.join(filter(None, row)) for row in rows])
            codes, names = data.codes.copy(), data.names.copy()
            codes[:, columns[0]], names[columns[0]] = np.where(joined, joined + len(data.words.kinds), 0), stem
            declared = {names[at]: ColumnPlan(names[at], "left out", detail=f"joined to {stem}") for at in columns}
            declared |= data.declared | {stem: ColumnPlan(stem, "several answers", detail=LIST_MARK)}
            data = replace(data, words=data.words.joined(more), codes=codes, header=names, declared=declared)
    return data


def _extents(is_given: np.ndarray) -> np.ndarray:
    """The length of each row up to its last given cell."""
    return np.where(is_given.any(axis=1), is_given.shape[1] - is_given[:, ::-1].argmax(axis=1), 0)


def _holds_values(words: Words, sample: np.ndarray, is_given: np.ndarray) -> bool:
    """Whether the cells below any header and beside any ID are largely yes, no or measurements."""
    top = min(len(sample) - 1, max(2, len(sample) // 2))
    body = (slice(top, None), slice(1 if sample.shape[1] > 1 else 0, None))
    codes = sample[body][is_given[body]]
    if not len(codes):
        return bool((words.kinds[sample[top:]] & (YES | NO | UNKNOWN)).any())
    return bool(np.mean((words.kinds[codes] & (YES | NO) > 0) | (abs(np.modf(words.numbers[codes])[0]) > 0)) > 1 / 3)


def _is_regular(extents: np.ndarray) -> bool:
    """Whether the rows are equally long, but for a title or a few slips."""
    below_title = extents[extents.argmax() : -1]
    parts = [extents, *([below_title] if len(below_title) >= 3 else [])]
    return any(np.bincount(part).max() > 0.9 * len(part) for part in parts)
