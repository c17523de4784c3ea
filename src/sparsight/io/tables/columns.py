"""A grid of words becomes a table of numbers, or a message about the first column that cannot."""

import shlex

import numpy as np

from sparsight.io import limits
from sparsight.io.folders import natural_order
from sparsight.io.tables.binary import ASK_ABOUT_BLANKS, ask_about_coding
from sparsight.io.tables.expected import Expected
from sparsight.io.tables.grid import Grid
from sparsight.io.tables.meanings import BLANK, MARK, NO, NUMBER, OTHER, T_OR_F, TEXT, UNKNOWN, Y_OR_N, YES, item_key
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.roles import Roles, assign_roles
from sparsight.io.tables.table import Table, numbered
from sparsight.io.wording import brief, count, made_unique, some_of

_CELLS_PER_BLOCK = 1 << 18


def read_columns(grid: Grid, options: TableOptions, expected: Expected | None = None, real: bool = False) -> Table:
    """With `real`, numbers stay as they are. Otherwise every value becomes 0, 1 or NaN."""
    width = grid.codes.shape[1]
    header = grid.header if expected is None else expected.name_columns(grid.header, width)
    names = column_names(header, width)
    kinds = _kinds_in_columns(grid)
    any_number = real or options.threshold is not None
    mixes_letters = (kinds & Y_OR_N > 0) & (kinds & T_OR_F > 0)
    unusable = (kinds & (TEXT if any_number else OTHER) > 0) | mixes_letters
    roles = assign_roles(grid, names, unusable, options, expected, any_number)
    plain = [column for column in roles.features if column not in roles.one_hot]
    if wrong := [column for column in plain if unusable[column]]:
        raise ValueError(_explain(grid, names, wrong, any_number, real))
    if not roles.features:
        raise ValueError("it has no yes/no or numeric columns. Check --separator, or give --layout baskets.")
    value_of, words_for_no = _values_of_words(grid, options, kinds[plain], real, expected is None)
    categories = {
        column: _categories(grid, column, names[column], expected) for column in roles.one_hot & {*roles.features}
    }
    values, features, notes = _fill(grid, roles, names, value_of, categories, options)
    is_named = header is not None or features != names
    table = Table(
        values,
        column_names=features if is_named else None,
        row_names=None if roles.id is None else grid.texts(roles.id),
        id_name="id" if roles.id is None or not (grid.header and grid.header[roles.id]) else names[roles.id],
        labels={names[column]: grid.texts(column) for column in roles.labels},
    )
    aside = {roles.id, *roles.labels, *roles.features}
    if left_out := [name for column, name in enumerate(names) if column not in aside]:
        notes.append(f"left out {some_of(left_out)}")
    if header is not grid.header:
        notes.append("columns matched by position")
    if options.blank is None and (kinds[plain] & BLANK).any():
        table = table.noting(options={"blank": "missing"})
    if words_for_no:
        table = table.noting(options={"no": [*options.no, *words_for_no]})
    return table.noting(
        *grid.notes,
        *notes,
        columns=names,
        had_header=header is not None,
        labels=list(table.labels),
        categories={names[column]: spellings for column, spellings in categories.items()},
        **({} if roles.id is None else {"id": names[roles.id]}),
    )


def column_names(header: list[str] | None, width: int) -> list[str]:
    return made_unique([name or numbered(at) for at, name in enumerate(header or [""] * width)])


def _blocks(grid: Grid) -> list[slice]:
    step = max(1, _CELLS_PER_BLOCK // grid.codes.shape[1])
    return [slice(start, start + step) for start in range(0, len(grid.codes), step)]


def _kinds_in_columns(grid: Grid) -> np.ndarray:
    kinds = np.zeros(grid.codes.shape[1], np.uint16)
    for rows in _blocks(grid):
        kinds |= np.bitwise_or.reduce(grid.meanings.kinds.take(grid.codes[rows]), axis=0)
    return kinds


def _values_of_words(
    grid: Grid, options: TableOptions, column_kinds: np.ndarray, real: bool, is_training: bool
) -> tuple[np.ndarray, list[str]]:
    """Each word's value, and the words such as NA that were taken to mean no."""
    kinds, numbers = grid.meanings.kinds, grid.meanings.numbers
    values = np.select([kinds & YES > 0, kinds & NO > 0], [1.0, 0.0], np.nan)
    if real or options.threshold is not None:
        values = np.where(kinds & NUMBER, numbers if real else numbers > options.threshold, values)
    found = np.bitwise_or.reduce(column_kinds, initial=0)
    never_no = not real and not found & (NO | OTHER)
    # Where nothing says no and nothing is empty, NA may be what stands for absence: R fills a widened table with it.
    # That is asked only of a training table: in a few new rows, "1,?,1" is a question to the model.
    gaps = UNKNOWN if never_no and is_training and not found & BLANK else BLANK
    has_ticked_column = (column_kinds & (MARK | BLANK | NO) == MARK | BLANK).any()
    if options.blank is None and found & gaps and ((never_no and found & YES) or has_ticked_column):
        raise ValueError(ASK_ABOUT_BLANKS)
    if options.blank == "absent":
        values[kinds & gaps > 0] = 0
    absent = grid.cells.texts(np.flatnonzero(kinds & UNKNOWN)) if options.blank == "absent" and gaps == UNKNOWN else []
    return values if real else values.astype(np.float32), [word for word in absent if len(word) > 1]


def _categories(grid: Grid, column: int, name: str, expected: Expected | None) -> list[str]:
    if expected is not None and name in expected.categories:
        return expected.categories[name]
    codes = np.unique(grid.codes[:, column])
    words = grid.cells.texts(codes[grid.meanings.kinds[codes] & (BLANK | UNKNOWN) == 0])
    return sorted({item_key(word): word for word in reversed(words)}.values(), key=natural_order)


def _fill(
    grid: Grid,
    roles: Roles,
    names: list[str],
    value_of: np.ndarray,
    categories: dict[int, list[str]],
    options: TableOptions,
) -> tuple[np.ndarray, list[str], list[str]]:
    """The values, their names, and notes on the one-hot coding."""
    widths = [len(categories[column]) if column in categories else 1 for column in roles.features]
    limits.check_cells(len(grid.codes), sum(widths))
    sources = np.repeat(roles.features, widths)
    values = np.empty((len(grid.codes), len(sources)), value_of.dtype)
    for block in _blocks(grid):
        values[block] = value_of.take(grid.codes[block].take(sources, axis=1))
    features, notes = [], [f"one-hot coded {count(len(categories), 'column')}"] if categories else []
    for column in roles.features:
        if column not in categories:
            features.append(names[column])
            continue
        place_of = {item_key(word): at for at, word in enumerate(categories[column])}
        codes, rows = np.unique(grid.codes[:, column], return_inverse=True)
        places = np.array([place_of.get(item_key(word), -1) for word in grid.cells.texts(codes)])
        is_gap = grid.meanings.kinds[codes] & (BLANK | UNKNOWN) > 0
        group = values[:, len(features) : len(features) + len(place_of)]
        group[:] = places[rows, None] == np.arange(len(place_of))
        group[(is_gap & ((codes > 0) | (options.blank != "absent")))[rows]] = np.nan
        features += [f"{names[column]}={word}" for word in categories[column]]
        if unseen := grid.cells.texts(codes[(places < 0) & ~is_gap]):
            notes.append(f"{names[column]} has values that the model does not know ({some_of(unseen)})")
    return values, made_unique(features), notes


def _explain(grid: Grid, names: list[str], wrong: list[int], any_number: bool, real: bool) -> str:
    """Where the first unusable value is, and the options that would settle it."""
    column, kinds = wrong[0], grid.kinds(wrong[0])
    is_wrong = kinds & (TEXT if any_number else OTHER) > 0
    row = (is_wrong if is_wrong.any() else kinds & T_OR_F > 0).argmax()
    word = brief(grid.cells.words[grid.codes[row, column]])
    name = names[column] if names[column] == numbered(column) else f"column '{brief(names[column])}'"
    found = f"{name} holds '{word}' in {grid.cells.place} {grid.lines[row]}"
    flags = [
        names[at] if names[at] == brief(names[at]) != numbered(at) and "," not in names[at] else str(at + 1)
        for at in wrong
    ]
    listed = shlex.quote(",".join(flags)) if len(wrong) <= 4 else "COLUMNS"
    others = f" The same goes for {some_of([names[at] for at in wrong[1:]])}." if len(wrong) > 1 else ""
    if real:
        return f"{found}, which is not a number.{others} Give --missing={shlex.quote(word)} or --exclude {listed}."
    start = grid.codes[:1000, wrong]
    start = start[grid.meanings.kinds[start] & (BLANK | UNKNOWN) == 0]
    if question := ask_about_coding(np.unique(grid.meanings.numbers[start])):
        return f"{found}: {question}"
    remedies = [
        *([f"--header {grid.lines[0]} if that is the header"] if grid.header is None and row == 0 else []),
        *([f"--id {shlex.quote(flags[0])} if it names the rows"] if wrong == [0] else []),
        f"--exclude {listed} to leave out",
        f"--label {listed} to carry along",
        f"--one-hot {listed if len(wrong) <= 4 else 'all'} for categories",
        "--yes, --no or --missing for a value" if (kinds & TEXT).any() else "--threshold for numbers",
    ]
    may_list_items = len(wrong) >= len(names) - 1 or (len(names) == 3 and (kinds & TEXT).all())
    layouts = " If it lists items, give --layout baskets or --layout pairs." if may_list_items else ""
    return f"{found}, which is not yes or no.{others} Give {', '.join(remedies[:-1])}, or {remedies[-1]}.{layouts}"
