"""Whether a file's lines are rows of a table, baskets of items, or (ID, item) pairs."""

import numpy as np

from sparsight.io.tables.cells import Cells
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.meanings import (
    BLANK,
    NO,
    TEXT,
    UNKNOWN,
    YES,
    Meanings,
    has_digit,
    is_id_heading,
    is_item_heading,
    name_key,
)
from sparsight.io.tables.options import TableOptions

_SAMPLE_ROWS = 1000


def find_layout(cells: Cells, meanings: Meanings, options: TableOptions, expected: Expected | None) -> str:
    """In doubt the answer is "table", whose reader refuses what it does not understand and names --layout."""
    if options.layout is not None or options.item is not None:
        return options.layout or "pairs"
    if options.transpose or options.one_hot or options.threshold is not None or options.yes or options.no:
        return "table"
    rows = np.flatnonzero(cells.filled)
    rows = rows[rows >= np.searchsorted(cells.lines, options.header or 0)][:_SAMPLE_ROWS]
    sample = cells.matrix(rows[: max(1, (1 << 22) // int(cells.lengths.max()))])
    if not sample.size:
        return "table"
    is_given = meanings.kinds[sample] & (BLANK | UNKNOWN) == 0
    extents = np.where(is_given.any(axis=1), sample.shape[1] - is_given[:, ::-1].argmax(axis=1), 0)
    usual = "table" if expected is None else expected.layout
    if expected is not None and expected.categories:
        return "table"
    if _holds_values(meanings, sample, is_given) and not (usual == "baskets" and extents.max() == 1):
        return "table"
    is_regular = _is_regular(extents)
    if usual == "pairs":
        return "pairs" if is_regular or (extents[extents.argmax() :] == extents[-1]).all() else "baskets"
    if _are_pairs(cells, meanings, sample, extents, expected):
        return "pairs"
    if usual == "baskets" or _are_sorted_items(cells, meanings, sample):
        return "baskets"
    is_packed = np.mean(is_given.sum(axis=1) == extents) > 0.9
    ordered = np.sort(np.where(is_given, sample, 0), axis=1)
    has_repeats = ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] > 0)).any(axis=1)
    if is_regular or len(set(extents.tolist())) == 1 or not is_packed or has_repeats.mean() > 0.5:
        return "table"
    is_ragged = cells.separator is not None and len(set(cells.lengths[rows].tolist())) > 1
    is_padded = not is_ragged and _share_columns(sample, is_given) and not _names_numbers(cells, meanings, sample)
    return "baskets" if is_ragged or is_padded else "table"


def _names_numbers(cells: Cells, meanings: Meanings, sample: np.ndarray) -> bool:
    """Whether a row gives names of their own to columns of numbers, which makes them counts and not item numbers."""
    with_text = np.flatnonzero((meanings.kinds[sample[:, 1:]] & TEXT).any(axis=1))
    return len(with_text) == 1 and not is_item_heading(cells.words[sample[with_text[0], -1]])


def _holds_values(meanings: Meanings, sample: np.ndarray, is_given: np.ndarray) -> bool:
    """Whether the cells below any header and beside any ID are largely yes, no or measurements."""
    top = min(len(sample) - 1, max(2, len(sample) // 2))
    body = (slice(top, None), slice(1 if sample.shape[1] > 1 else 0, None))
    codes = sample[body][is_given[body]]
    if not len(codes):
        return bool((meanings.kinds[sample[top:]] & (YES | NO | UNKNOWN)).any())
    return bool(np.mean((meanings.kinds[codes] & (YES | NO) > 0) | (meanings.numbers[codes] % 1 > 0)) > 1 / 3)


def _is_regular(extents: np.ndarray) -> bool:
    """Whether the rows are equally long, but for a title or a few slips."""
    below_title = extents[extents.argmax() : -1]
    parts = [extents, *([below_title] if len(below_title) >= 3 else [])]
    return len(extents) > 1 and any(np.bincount(part).max() > 0.9 * len(part) for part in parts)


def _are_pairs(
    cells: Cells, meanings: Meanings, sample: np.ndarray, extents: np.ndarray, expected: Expected | None
) -> bool:
    body = extents[(extents == 2).argmax() :]
    if np.mean(body == 2) < 0.9 or (cells.filled > 2).sum() > 2:
        return False
    all_ids = cells.codes[cells.starts[:-1][cells.filled == 2]]
    ids, items = (np.unique(column) for column in sample[extents == 2, :2].T)
    if len(np.unique(all_ids)) == len(all_ids):
        return False
    if expected is not None and all(name_key(word) in expected.known_names for word in cells.texts(ids)):
        return False
    # Any two columns of categories or counts would pass so far, so pairs must show a sign of their own.
    headings = cells.texts(sample[extents == 2][0, :2])
    is_headed = is_id_heading(headings[0]) or is_item_heading(headings[1])
    are_together = np.count_nonzero(np.diff(all_ids)) < len(np.unique(all_ids))
    has_named_items = np.mean(meanings.kinds[items] & TEXT > 0) > 0.5
    has_numbered_ids = np.mean([has_digit(word) for word in cells.texts(ids)]) > 0.5
    if not (is_headed or are_together or (has_named_items and has_numbered_ids)):
        return False
    # Numbered IDs may equal numbered items, but a few numbers in both columns are answers on a scale.
    return is_headed or not np.isin(ids, items).any() or bool(has_numbered_ids and len(ids) > 10)


def _are_sorted_items(cells: Cells, meanings: Meanings, sample: np.ndarray) -> bool:
    """FIMI files list item numbers in ascending order, and in some all baskets have the same size."""
    steps = np.diff(meanings.numbers[sample], axis=1)
    steps = steps[~np.isnan(steps)]
    return cells.separator == " " and len(steps) >= 20 and bool((steps > 0).all())


def _share_columns(sample: np.ndarray, is_given: np.ndarray) -> bool:
    """Whether words move between columns, as items in padded baskets do and categories do not."""
    placed = np.unique(np.column_stack([sample[is_given], np.nonzero(is_given)[1]]), axis=0)
    _, n_columns = np.unique(placed[:, 0], return_counts=True)
    n_uses = np.unique(sample[is_given], return_counts=True)[1]
    return bool((n_uses > 1).any() and np.mean(n_columns[n_uses > 1] > 1) > 0.3)
