"""Second files that are joined to a table by ID: the list of all samples, and covariates."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sparsight._core.persist.safe_write import PathLike
from sparsight.io.tables.cells import RawCells, Rectangle
from sparsight.io.tables.files import naming_errors, open_file
from sparsight.io.tables.names import ID_HEADING, SAMPLE_HEADING, has_digit, name_key, places_of
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.rectangle import find_rectangle
from sparsight.io.tables.table import Table, typed_column
from sparsight.io.wording import brief, count, some_of

if TYPE_CHECKING:
    import pandas as pd


def read_sample_list(path: Path, known: list[str], heading: str) -> list[str]:
    """The IDs in a list, or in a table's column that holds the `known` ones."""
    with naming_errors(path):
        data = _open(path, TableOptions(header=0))
        data = data if len(data.names) == 1 else _open(path, TableOptions())
        ids = [name for name in data.texts(_most_like(data, known)) if name]
    is_heading = (
        name_key(ids[0]) == name_key(heading) or ID_HEADING.fullmatch(ids[0]) or SAMPLE_HEADING.fullmatch(ids[0])
    )
    is_unlike = not has_digit(ids[0]) and all(map(has_digit, ids[1:]))
    return list(dict.fromkeys(ids[bool(is_heading or is_unlike) and ids[0] not in known and not data.header :]))


def read_covariates(path: PathLike, table: Table, columns: Sequence[str] = (), id: str | None = None) -> "pd.DataFrame":
    """Read what else is known about a table's rows from a second file, joined by ID.

    Parameters
    ----------
    path : str or Path
        A table with one row for each ID.
    table : Table
        The rows that the covariates are wanted for.
    columns : sequence of str, optional
        The columns to take, by name or number. By default, all but the IDs.
    id : str, optional
        The column of IDs. By default, the one that holds the most of the table's.

    Returns
    -------
    DataFrame
        A row for each of the table's, with NaN where the file lacks its ID. Numbers and yes/no values are floats, and
        text is categorical. `attrs["note"]` says how many rows were matched.

    Examples
    --------
    >>> from pathlib import Path
    >>> from sparsight.io import read_covariates, read_table
    >>> _ = Path("signs.csv").write_text("patient,fever\\nann,1\\nbob,0\\n")
    >>> _ = Path("ages.csv").write_text("patient,age\\nbob,61\\nann,34\\n")
    >>> read_covariates("ages.csv", read_table("signs.csv"))["age"].tolist()
    [34.0, 61.0]
    """
    import pandas as pd

    if table.row_names is None:
        raise ValueError(f"The table has no IDs by which {path} could be joined to it. Name their column with --id.")
    with naming_errors(path):
        data = _open(Path(path), TableOptions(id=id))
        shared = [name for name in table.carried if places_of([name], data.names) != [-1]]
        ids = table.carried[shared[0]] if shared and ID_HEADING.fullmatch(shared[0]) else table.row_names
        (at,) = data.choose(id, "--id") or [_most_like(data, ids)]
        names = data.texts(at)
        places = np.array(places_of(ids, names))
        if (places < 0).all():
            raise ValueError(f"it has none of the table's IDs ({some_of(ids)}). Check that it is the right file.")
        chosen = data.choose(columns, "--covariates") or [
            other for other in range(len(data.names)) if other != at and (other or not data.header or data.header[0])
        ]
        last = np.array(places_of(names, names))
        if (
            differs := (data.codes[last][:, chosen] != data.codes[:, chosen]).any(axis=1) & (data.codes[:, at] > 0)
        ).any():
            raise ValueError(f"the ID {brief(names[differs.argmax()])} has several lines that differ. Keep one.")
    codes = np.where(places[:, None] < 0, 0, data.codes[places])
    index = pd.Index(table.row_names, name=table.id_name)
    frame = pd.DataFrame({data.names[other]: typed_column(data.words, codes[:, other]) for other in chosen}, index)
    frame.attrs["note"] = f"{path}: {some_of(list(frame))} for {np.sum(places >= 0):,} of {count(len(ids), 'row')}"
    return frame


def _open(path: Path, options: TableOptions) -> Rectangle:
    cells = open_file(path, options)[1]
    if not isinstance(cells, RawCells) or not len(cells.filled_rows):
        raise ValueError("it is empty, or is not a table with a column of IDs.")
    return find_rectangle(cells, options, None)


def _most_like(data: Rectangle, ids: list[str]) -> int:
    keys, columns = set(map(name_key, ids)), range(len(data.names))
    return max(columns, key=lambda at: len(keys & set(map(name_key, data.words.spell(data.tally(at)[0])))))
