"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from sparsight.io.tables.options import PLAIN, TableOptions

__all__ = ["PLAIN", "Jobs", "Json", "NewModel", "Output", "Pictures", "Reading", "Scheduler", "Seed"]

Reading = Annotated[TableOptions, Parameter(name="*", group=Group("Reading the table", sort_key=1), show_default=False)]
Output = Annotated[Path | None, Parameter(name=["--output", "-o"], help="Write here instead of to standard output.")]
NewModel = Annotated[Path, Parameter(name=["--output", "-o"], help="The model file to write.")]
Pictures = Annotated[Path, Parameter(name=["--output", "-o"], help="The image to write, or a folder for several.")]
Json = Annotated[bool, Parameter(name="--json", negative=(), show_default=False, help="Write JSON instead of CSV.")]
Jobs = Annotated[int | None, Parameter(name=["--jobs", "-j"], help="The number of cores to use. By default, all.")]
Scheduler = Annotated[str | None, Parameter(help="The address of a Dask scheduler whose workers do the work.")]
Seed = Annotated[int, Parameter(name="--seed", help="The same seed gives the same result.")]
