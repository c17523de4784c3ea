"""The part that each column of a table plays: ID, label, yes/no feature, category, or none."""

import re
from dataclasses import dataclass

import numpy as np

from sparsight.io.tables.choosing import choose
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.grid import Grid
from sparsight.io.tables.meanings import BLANK, OTHER, TEXT, VALUE, is_id_heading
from sparsight.io.tables.options import TableOptions

_LABEL_HEADING = re.compile(r"(?i)label|class|target")
_UNREAD_NUMBER = re.compile(r"[+-]?[0-9]+(,[0-9]+|[0-9.,]* ?%)")
_MANY_ROWS = 20  # so many different values are no accident


@dataclass(frozen=True)
class Roles:
    id: int | None
    labels: list[int]
    features: list[int]  # including those that are one-hot coded
    one_hot: set[int]


def assign_roles(
    grid: Grid, names: list[str], unusable: np.ndarray, options: TableOptions, expected: Expected | None, real: bool
) -> Roles:
    """Follow the options, then the model; of the rest, only columns that plainly name or class the rows are set aside.

    `unusable` marks the columns that cannot be features as they stand. With `real`, any number is usable.
    """
    given_id = choose(names, [] if options.id is None else [options.id], "--id")[:1]
    labels = choose(names, options.label, "--label")
    excluded = choose(names, options.exclude, "--exclude")
    code_all = options.one_hot == ("all",)
    one_hot = set(choose(names, () if code_all else options.one_hot, "--one-hot"))
    features = None
    if expected is not None and expected.features is not None:
        is_coded_already = (expected.places(names, expected.features) >= 0).all()
        features = expected.require(names, expected.features if is_coded_already else expected.sources).tolist()
        one_hot = set() if is_coded_already else set(expected.places(names, list(expected.categories)).tolist())
        given_id = given_id or _found(expected, names, [expected.id] if expected.id else [], excluded)
        labels += _found(expected, names, expected.labels, [*labels, *excluded])
        excluded += _found(expected, names, expected.columns, [])  # what training left out stays out
    taken = {*given_id, *labels, *excluded, *one_hot, *(features or ())}
    for column, name in enumerate(names):
        heading = None if grid.header is None else grid.header[column]
        if column in taken or not (column == 0 or unusable[column] or (heading and _is_heading_of_names(heading))):
            continue
        if _names_rows(grid, column, heading, real):
            (labels if given_id else given_id).append(column)
        elif (unusable[column] or real) and _LABEL_HEADING.fullmatch(name):
            labels.append(column)
        elif column == 0 and _is_text(grid, 0):
            if not _has_few_values(grid, 0):  # names, some of which repeat
                (labels if given_id else given_id).append(column)
            elif not code_all and not _is_like_others(grid):
                labels.append(column)
    if features is None:
        aside = {*given_id, *labels, *excluded}
        features = [column for column in range(len(names)) if column not in aside]
        one_hot |= {column for column in features if code_all and unusable[column]}
    return Roles(given_id[0] if given_id else None, [at for at in labels if at not in given_id], features, one_hot)


def _found(expected: Expected, names: list[str], saved: list[str], but_not: list[int]) -> list[int]:
    return [at for at in expected.places(names, saved).tolist() if at >= 0 and at not in but_not]


def _is_heading_of_names(heading: str) -> bool:
    return is_id_heading(heading) or _LABEL_HEADING.fullmatch(heading) is not None


def _names_rows(grid: Grid, column: int, heading: str | None, real: bool) -> bool:
    codes, kinds = grid.codes[:, column], grid.kinds(column)
    is_unique = np.bincount(codes).max() == 1 and not (kinds & BLANK).any()
    numbers = grid.meanings.numbers[codes]
    is_whole = bool((numbers == np.round(numbers)).all())
    if heading is not None and is_id_heading(heading) and (column == 0 or heading):
        if np.mean(kinds & OTHER > 0) <= 0.5:  # yes and no, as under `has_id`, unless they are the row numbers 0 and 1
            return is_unique and is_whole and column == 0
        return not (numbers % 1 > 0).any()
    if _is_text(grid, column):  # among numbers, text that never repeats may well be numbers with units
        return is_unique and (column == 0 or (len(codes) >= 5 and not real))
    if column == 0 and not real and (kinds & TEXT).any():  # IDs such as 17 and 17b
        return is_unique and len(codes) >= 5
    if column > 0 or not is_unique or not is_whole or len(codes) < 3:
        return False
    if real:
        return bool((np.diff(numbers) == 1).all()) and len(codes) >= _MANY_ROWS
    return bool((np.diff(numbers) > 0).all()) or len(codes) >= _MANY_ROWS


def _is_text(grid: Grid, column: int) -> bool:
    """Whether a column is text, and not values with a few slips."""
    kinds = grid.kinds(column)
    if np.count_nonzero(kinds & TEXT) <= np.count_nonzero(kinds & VALUE):
        return False
    return not _UNREAD_NUMBER.fullmatch(grid.cells.words[grid.codes[(kinds & TEXT).argmax(), column]])


def _is_like_others(grid: Grid) -> bool:
    """Whether the first column's words fill the next columns too, so that it is one of the features."""
    firsts = grid.codes[:1000, 0]
    return bool(np.isin(firsts[firsts > 0], grid.codes[:1000, 1:20]).all())


def _has_few_values(grid: Grid, column: int) -> bool:
    return 2 * len(np.unique(grid.codes[:, column])) <= len(grid.codes) + 1
