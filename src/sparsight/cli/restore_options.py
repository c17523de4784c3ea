"""The flags that `denoise` and `inpaint` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


@dataclass(frozen=True, kw_only=True)
class RestoreOptions:
    """How files are read, restored and written."""

    columns: str | None = None
    """A CSV file's signals, by name or number: lead1,lead2. By default, all numbers but times and markers."""
    channel_axis: Annotated[str, Parameter(allow_leading_hyphen=True)] = "auto"
    """A NumPy array's axis of channels: auto, none or its number."""
    stride: int | None = None
    """The step from one coded patch to the next. More is a little faster."""
    overwrite: Annotated[bool, Parameter(negative=())] = False
    """Replace files of the same names in the output folder."""
    jobs: Annotated[int | None, Parameter(name=["--jobs", "-j"])] = None
    """The number of cores to use. By default, all."""


USUAL = RestoreOptions()
Options = Annotated[RestoreOptions, Parameter(name="*", show_default=False)]
Restored = Annotated[Path, Parameter(name=["--output", "-o"], help="The file to write, or a folder for several.")]
Inputs = Annotated[list[Path], Parameter(help="Images, TIFF stacks, WAV, NumPy and CSV files, and folders of them.")]
Noise = Annotated[
    float | None,
    Parameter(help="The standard deviation of white noise, in the file's own units. By default it is measured."),
]
