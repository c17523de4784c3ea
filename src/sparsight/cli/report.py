"""`sparsight report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import sparsight
from sparsight._core.progress import task
from sparsight.cli.outputs import PAGES, check_output, say


def report(
    model: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"], help="By default, MODEL with .html.")] = None,
) -> None:
    """Write one self-contained page that shows what a model has learned."""
    output = output or model.with_suffix(".html")
    check_output(output, model, formats=PAGES)
    with task("Drawing"):
        sparsight.report.write_report(sparsight.load(model), output, model.name)
    say(f"Wrote {output}.")
