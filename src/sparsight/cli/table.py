"""`sparsight table`: see how a file is read before learning from it."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import sparsight
from sparsight import io
from sparsight.cli.flags import PLAIN, Reading
from sparsight.cli.inputs import read_rows
from sparsight.cli.outputs import check_output
from sparsight.cli.results import by_block, write_results


def table(
    path: Annotated[Path, Parameter(name="TABLE", help="A table, a file of baskets, an array or a folder.")],
    /,
    *,
    model: Path | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    reading: Reading = PLAIN,
) -> None:
    """Show what becomes of each column and line of a table.

    Parameters
    ----------
    model
        Read it as for this model.
    output
        Also write the table as it was read, with a row for each sample.
    """
    check_output(output, path, model)
    rows = read_rows(partial(io.read_table, levels=True), path, reading, model and sparsight.load(model))
    print(rows.plan)
    if output is not None:
        frame = rows.to_frame().astype(object) if rows.has_levels else None
        blocks = by_block(lambda block: block, rows) if frame is None else [frame.to_numpy().tolist()]
        write_results(output, rows.feature_names, blocks, table=rows)
