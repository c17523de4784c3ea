"""`sparsight reproduce`: rerun the papers' experiments."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from sparsight.cli.flags import Jobs
from sparsight.cli.outputs import make_output_folder, say
from sparsight.cli.results import write_results

Experiment = Literal[
    "bars",
    "mnist",
    "superposition",
    "activation",
    "coding",
    "overcompleteness",
    "recognition",
    "reconstruction",
    "imagination",
    "segmentation",
    "settings",
    "all",
]
_COLUMNS = "Measure", "Published", "Ours"


def reproduce(
    experiment: list[Experiment],
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("reproduced"),
    epochs: int = 1000,
    jobs: Jobs = None,
) -> None:
    """Rerun experiments from the papers: write their figures, and print each published value beside ours.

    Parameters
    ----------
    experiment
        One or more. The first three are on the causes and the rest on the network. Those run together share networks.
    output
        The folder for the figures and for each experiment's table as CSV.
    epochs
        How long a network trains, in hundreds of patterns. The default is the paper's, and takes minutes a network.
    """
    if epochs < 1:
        raise ValueError("--epochs must be at least 1.")
    make_output_folder(output)
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from sparsight.reproduce import Study, experiments

    for name, run in experiments(Study(epochs, jobs)).items():
        if name in experiment or "all" in experiment:
            rows = run(output)
            write_results(output / f"{name}.csv", _COLUMNS, [rows])
            table = Table(*_COLUMNS, title=name, title_justify="left", box=box.SIMPLE_HEAD)
            for row in rows:
                table.add_row(*row)
            Console(markup=False).print(table)
    say(f"Wrote the figures and tables to {output}.")
