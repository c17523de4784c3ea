"""Which row holds the column names, and where below any title the data start."""

from collections.abc import Collection

import numpy as np

from sparsight.io.cells import Cells
from sparsight.io.meanings import LETTER, NUMBER, OTHER, TEXT, UNKNOWN, VALUE, Meanings, is_id_heading, name_key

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
    """The row with the most different names among those above the first full row of values."""
    features = slice(1 if sample.shape[1] > 1 else 0, None)  # the corner above the IDs may be empty
    width = sample[:, features].shape[1]
    n_names: dict[int, int] = {}
    for at, row in enumerate(sample[:_MAX_TITLE_ROWS]):
        named = row[features][row[features] > 0]
        if 2 * len(named) < width:
            continue
        is_unlike_data = (misfits[at] > fits[at] or fits[at] == 0) and not _recurs(sample, at)
        is_all_values = (meanings.kinds[named] & (VALUE | UNKNOWN)).all()
        if is_unlike_data and (not is_all_values or len(set(named.tolist())) == len(named)):
            if not (n_names and fits[at] + misfits[at] == 0 and len(named) == max(n_names.values())):
                n_names[at] = len(set(named.tolist()))
        elif not n_names and _is_numbered_header(cells, meanings, sample[at:]):
            return at
        elif (
            len(named) == width or n_names or cells.lengths[rows[at]] == cells.lengths[rows[-1]] > 2 * fits[at] > width
        ):
            break
    if not n_names:
        return None
    *others, last = [at for at, number in n_names.items() if number == max(n_names.values())]
    for other in others:
        is_apart = rows[other + 1] > rows[other] + 1 or cells.words[sample[other, 0]].startswith("#")
        if not is_apart and (sample[other] != sample[last]).any():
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
    return 2 * np.count_nonzero(is_same.any(axis=0)) >= np.count_nonzero(sample[at])


def _is_numbered_header(cells: Cells, meanings: Meanings, sample: np.ndarray) -> bool:
    """Whether the first row names the columns by numbers: pandas' 0, 1, 2, or years after an ID heading."""
    numbers, ids = meanings.numbers[sample[0]], sample[1:, 0]
    if len(sample) < 2 or len(np.unique(sample[0])) < len(numbers):
        return False
    if len(numbers) > 2 and (numbers == np.arange(len(numbers))).all():
        return not (np.diff(meanings.numbers[sample[1]]) == 1).all()
    corner = cells.words[sample[0, 0]]
    names_the_ids = is_id_heading(corner) and not any(map(is_id_heading, cells.texts(ids)))
    return len(numbers) > 1 and names_the_ids and bool((meanings.kinds[ids] & OTHER).any())
