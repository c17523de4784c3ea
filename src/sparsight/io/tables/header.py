"""Which row holds the column names, and where below any title the data start."""

from collections.abc import Collection

import numpy as np

from sparsight.io.tables.cells import Cells
from sparsight.io.tables.meanings import (
    LETTER,
    NO,
    NUMBER,
    OTHER,
    TEXT,
    UNKNOWN,
    VALUE,
    YES,
    Meanings,
    has_digit,
    is_id_heading,
    name_key,
)

_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 40


def find_top(
    cells: Cells, meanings: Meanings, header_line: int | None, known_names: Collection[str] = ()
) -> tuple[int, bool]:
    """The table's first row, and whether it is a header. `known_names` are keys of names that a model expects."""
    rows = np.flatnonzero(cells.filled)[:_SAMPLE_ROWS]
    if cells.has_header is not None:
        return 0, cells.has_header
    if header_line:
        return row_on_line(cells, header_line), True
    sample = cells.matrix(rows)
    sample = sample[:, sample.any(axis=0)]
    fits, misfits = _count_fits(meanings.kinds[sample])
    if header_line is None:
        header = _row_of_known_names(cells, sample, known_names)
        if header is None:
            header = _row_of_names(cells, meanings, rows, sample, fits, misfits)
        if header is not None:
            return int(rows[header]), True
    is_title = (fits == 0) & (np.count_nonzero(sample, axis=1) < sample.shape[1] / 2 + 0.5)
    first = int(is_title.argmin())
    is_like_data = is_title[first:].any() and (cells.lengths[rows] == cells.lengths[rows[first]]).all()
    return int(rows[0 if is_like_data else first]), False


def row_on_line(cells: Cells, line: int) -> int:
    rows = np.flatnonzero((cells.lines == line) & (cells.filled > 0))
    if not len(rows):
        raise ValueError(f"{cells.place} {line} is empty, so it cannot be the header. Check --header.")
    return int(rows[0])


def _count_fits(kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many of its cells are like the values further down their column, and how many are not."""
    below = kinds[-max(1, len(kinds) // 3) :]
    holds_values = np.count_nonzero(below & TEXT, axis=0) <= np.count_nonzero(below & VALUE, axis=0)
    holds_numbers = ((below & (NUMBER | OTHER)) == NUMBER | OTHER).any(axis=0)
    misfit = (kinds & TEXT > 0) | ((kinds & OTHER > 0) & ~holds_numbers)
    is_word = kinds & LETTER > 0
    if not is_word[-len(below) :].any() and (below & NUMBER).any():  # x and y above digits are names
        misfit |= is_word
    fit = (kinds & (VALUE | UNKNOWN) > 0) & ~misfit
    return fit[:, holds_values].sum(axis=1), misfit[:, holds_values].sum(axis=1)


def _row_of_known_names(cells: Cells, sample: np.ndarray, known_names: Collection[str]) -> int | None:
    if not known_names:
        return None
    matches = [
        sum(name_key(word) in known_names for word in cells.texts(np.unique(row))) for row in sample[:_MAX_TITLE_ROWS]
    ]
    return int(np.argmax(matches)) if max(matches) >= max(min(3, len(known_names)), len(known_names) / 2) else None


def _row_of_names(
    cells: Cells, meanings: Meanings, rows: np.ndarray, sample: np.ndarray, fits: np.ndarray, misfits: np.ndarray
) -> int | None:
    """The row with the most different names among those above the first row of data."""
    features = sample[:, 1:] if sample.shape[1] > 1 else sample  # the corner above the IDs may be empty
    width = features.shape[1]
    n_names: dict[int, int] = {}
    for at, row in enumerate(features[:_MAX_TITLE_ROWS]):
        filled = row[row > 0]
        if 2 * len(filled) < width:
            continue
        n_different = len(np.unique(filled))
        repeats_values = n_different < len(filled) and (meanings.kinds[filled] & (VALUE | UNKNOWN)).all()
        is_names = misfits[at] > fits[at] or (fits[at] == 0 and len(filled) > max(n_names.values(), default=0))
        if is_names and not repeats_values and not _recurs(sample, at):
            n_names[at] = n_different
        elif not n_names and _is_numbered_header(cells, meanings, sample[at:]):
            return at
        elif n_names or 2 * fits[at] > width or len(filled) == width:  # data, not a line such as "Version,1"
            break
    if not n_names:
        return None
    *others, last = [at for at, number in n_names.items() if number == max(n_names.values())]
    for other in others:
        is_title = rows[other + 1] > rows[other] + 1 or cells.words[sample[other, 0]].startswith("#")
        if not is_title and (sample[other] != sample[last]).any():
            first_line, last_line = cells.lines[rows[[other, last]]]
            raise ValueError(
                f"{cells.place}s {first_line} and {last_line} both look like column names. "
                f"Say which with --header {last_line}, and delete any such {cells.place} below the header."
            )
    return last


def _recurs(sample: np.ndarray, at: int) -> bool:
    """Whether most of a row's cells turn up again in their columns, as categories do and names do not."""
    below = sample[at + 1 :]
    is_same = (below == sample[at]) & (below > 0)
    is_same = is_same[(below != sample[at]).any(axis=1) | (sample.shape[1] < 2)]  # a header may be repeated whole
    return bool(2 * np.count_nonzero(is_same.any(axis=0)) >= np.count_nonzero(sample[at]))


def _is_numbered_header(cells: Cells, meanings: Meanings, sample: np.ndarray) -> bool:
    """Whether the first row names the columns by numbers: pandas' 0, 1, 2, years, or codes after an ID heading."""
    if len(sample) > 2 and cells.texts(sample[0]) in (["0"], ["0", "1"]):  # they are values too, unless spelled apart
        below = np.unique(sample[1:])
        return not np.isin(below, sample[0]).any() and bool((meanings.kinds[below] & (YES | NO)).any())
    if len(sample) < 2 or sample.shape[1] < 2 or len(np.unique(sample[0])) < sample.shape[1]:
        return False
    steps = np.diff(meanings.numbers[sample], axis=1)
    is_even_ramp = (steps > 0).all(axis=1) & np.isclose(steps, steps[:, :1]).all(axis=1)
    counts_from_zero = (meanings.numbers[sample[0, :3]] == [0, 1, 2][: sample.shape[1]]).all()
    if is_even_ramp[0] and not is_even_ramp[1] and sample.shape[1] >= (3 if counts_from_zero else 5):
        return True
    corner, ids = cells.words[sample[0, 0]], cells.texts(sample[1:, 0])
    if not (meanings.kinds[sample[1:, 0]] & OTHER).any() or any(map(is_id_heading, ids)):
        return False
    is_unlike_ids = bool(meanings.kinds[sample[0, 0]] & TEXT) and not has_digit(corner) and all(map(has_digit, ids))
    return is_id_heading(corner) or (
        is_unlike_ids and len(ids) > 2 and bool((meanings.kinds[sample[0, 1:]] & OTHER).all())
    )
