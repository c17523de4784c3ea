"""`sparsight report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import sparsight
from sparsight._core.progress import task
from sparsight.cli.causes_inputs import covariates_for, load_causes, open_rows
from sparsight.cli.causes_output import testable
from sparsight.cli.flags import PLAIN, Jobs, Reading
from sparsight.cli.outputs import PAGES, check_output, say


def report(
    model: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"], help="By default, MODEL with .html.")] = None,
    data: Path | None = None,
    covariates: Path | None = None,
    jobs: Jobs = None,
    reading: Reading = PLAIN,
) -> None:
    """Write one self-contained page that says what a model found, and how far to trust it.

    Parameters
    ----------
    data
        A table for a model of causes. Its rows are shown by group and cause, and its labels are tested against them.
    covariates
        A second table of labels and measurements for those rows, joined by ID.
    """
    output = output or model.with_suffix(".html")
    check_output(output, model, data, covariates, formats=PAGES)
    if data is not None:
        table, rows, fitted = open_rows(load_causes(model, jobs), data, reading)
        labels = covariates_for(table, covariates)
        labels = None if labels is None else testable(labels, keeps_all=False)
    elif covariates is not None or reading != PLAIN:
        raise ValueError("--covariates and the options for reading a table need a table. Give one with --data.")
    else:
        fitted, rows, labels = sparsight.load(model).set_params(n_jobs=jobs), None, None
    with task("Drawing"):
        sparsight.report.write_report(fitted, output, model.name, data=rows, covariates=labels)
    say(f"Wrote {output}.")
