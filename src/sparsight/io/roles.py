"""The part that each column of a table plays: ID, label, yes/no feature, category, or none."""

import re
from dataclasses import dataclass

import numpy as np

from sparsight.io.choosing import choose
from sparsight.io.expected import Expected
from sparsight.io.grid import Grid
from sparsight.io.meanings import BLANK, OTHER, TEXT, VALUE, is_id_heading
from sparsight.io.options import TableOptions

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
        given_id = given_id or [at for at in expected.places(names, [expected.id or "\0"]).tolist() if at >= 0]
        labels += [at for at in expected.places(names, expected.labels).tolist() if at >= 0 and at not in labels]
        excluded += [at for at in expected.places(names, expected.columns).tolist() if at >= 0]
    taken = {*given_id, *labels, *excluded, *one_hot, *(features or ())}
    for column, name in enumerate(names):
        heading = None if grid.header is None else grid.header[column]
        if column in taken or not (column == 0 or unusable[column] or (heading and _is_heading_of_names(heading))):
            continue
        if _names_rows(grid, column, heading, real):
            (labels if given_id else given_id).append(column)
        elif (unusable[column] or real) and _LABEL_HEADING.fullmatch(name):
            labels.append(column)
        elif column == 0 and _is_text(grid, 0) and not (code_all and _has_few_values(grid, 0)):
            (labels if given_id or _has_few_values(grid, 0) else given_id).append(column)
    if features is None:
        aside = {*given_id, *labels, *excluded}
        features = [column for column in range(len(names)) if column not in aside]
        one_hot |= {column for column in features if code_all and unusable[column]}
    return Roles(given_id[0] if given_id else None, [at for at in labels if at not in given_id], features, one_hot)


def _is_heading_of_names(heading: str) -> bool:
    return is_id_heading(heading) or _LABEL_HEADING.fullmatch(heading) is not None


def _names_rows(grid: Grid, column: int, heading: str | None, real: bool) -> bool:
    codes, kinds = grid.codes[:, column], grid.kinds(column)
    is_unique = np.bincount(codes).max() == 1 and not (kinds & BLANK).any()
    numbers = grid.meanings.numbers[codes]
    is_whole = bool((numbers == np.round(numbers)).all())
    if heading is not None and is_id_heading(heading) and (column == 0 or heading):
        is_yes_no = not (kinds & OTHER).any()  # as `has_id` may be
        return (is_unique and (is_whole or _is_text(grid, column))) if is_yes_no and column == 0 else not is_yes_no
    if _is_text(grid, column):  # among numbers, text that never repeats may well be numbers with units
        return is_unique and (column == 0 or (len(codes) >= 5 and not real))
    if column == 0 and not real and (kinds & TEXT).any():  # IDs such as 17 and 17b
        return is_unique and len(codes) >= 5
    if column > 0 or not is_unique or not is_whole or len(codes) < 3:
        return False
    is_counting = bool((np.diff(numbers) == 1).all())
    return is_counting and len(codes) >= _MANY_ROWS if real else is_counting or len(codes) >= _MANY_ROWS


def _is_text(grid: Grid, column: int) -> bool:
    """Whether a column is text, and not values with a few slips."""
    kinds = grid.kinds(column)
    if np.count_nonzero(kinds & TEXT) <= np.count_nonzero(kinds & VALUE):
        return False
    return not _UNREAD_NUMBER.fullmatch(grid.cells.words[grid.codes[(kinds & TEXT).argmax(), column]])


def _has_few_values(grid: Grid, column: int) -> bool:
    return 2 * len(np.unique(grid.codes[:, column])) <= len(grid.codes) + 1
