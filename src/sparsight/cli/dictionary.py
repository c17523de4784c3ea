"""`sparsight dictionary`: learn atoms from images or signals, and code, denoise and inpaint with them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Group, Parameter

import sparsight
from sparsight import io
from sparsight.cli.damage import UNMARKED, Marks, WithGaps
from sparsight.cli.dictionary_output import write_image_codes, write_signal_codes
from sparsight.cli.flags import PLAIN, Jobs, Json, NewModel, Output, Reading, Scheduler, Seed
from sparsight.cli.inputs import for_bare_values, load_model, read_pictures, read_rows, remember
from sparsight.cli.outputs import MODELS, TABLES, check_output, checkpoint_for, say
from sparsight.cli.restore_options import USUAL, Inputs, Noise, Options, Restored
from sparsight.io.wording import count

app = App(name="dictionary", help="Learn dictionaries and sparse codes.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of `SparseDictionary` that have flags."""

    n_components: Annotated[int | None, Parameter(name=["--atoms", "-k"])] = None
    """The number of atoms. By default 256 for 8x8 patches, and twice the length of a signal."""
    n_nonzero: Annotated[int | None, Parameter(name="--nonzero")] = None
    """The most atoms in a code. By default 6 for 8x8 grey patches, and a tenth of the length of a signal."""
    penalty: float | None = None
    """The price of an atom, in half the squared error."""
    positive: Annotated[bool, Parameter(negative=())] = False
    """Allow no negative coefficients."""
    max_iter: Annotated[int | None, Parameter(name="--passes")] = None
    """The number of passes over the data."""
    batch_size: int | None = None
    """The signals in each step."""
    method: Literal["greedy", "focuss"] = "greedy"
    """Forward selection, or the slower FOCUSS-CNDL."""
    lambda_max: float | None = None
    """FOCUSS's regularisation. By default it follows from --nonzero."""
    learning_rate: float | None = None
    """FOCUSS-CNDL's step. By default it adapts."""


_DEFAULTS = Settings()
Learning = Annotated[Settings, Parameter(name="*", group=Group("Learning", sort_key=0), show_default=False)]
Stride = Annotated[int | None, Parameter(help="The pixels from one patch to the next. More is faster.")]


@app.command(sort_key=0)
def learn(
    inputs: list[Path],
    /,
    *,
    output: NewModel,
    patch: str = "8",
    settings: Learning = _DEFAULTS,
    marks: Marks = UNMARKED,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading = PLAIN,
) -> None:
    """Learn a dictionary from images, which may be noisy or damaged, or from a table of signals.

    Parameters
    ----------
    inputs
        Images and folders of them; or one table, array or folder of shards with a signal in each row.
    patch
        The side of an image patch, or WIDTHxHEIGHT.
    """
    checkpoint = checkpoint_for(output)
    check_output(output, *inputs, marks.mask, formats=MODELS)
    parameters = {
        **asdict(settings),
        "random_state": seed,
        "n_jobs": jobs,
        "client": scheduler,
        "checkpoint": checkpoint,
    }
    if _are_images(inputs):
        model = sparsight.coding.learn(WithGaps(read_pictures(inputs), marks), _patch_size(patch), **parameters)
    else:
        table = read_rows(io.read_signals, inputs[0], reading)
        model = sparsight.SparseDictionary(**parameters).fit(table.values)
        remember(model, table)
    model.save(output)
    unfinished = "" if model.converged_ else " The error was still falling, so more --passes would lower it."
    say(
        f"Wrote {output}: {count(len(model.components_), 'atom')} of {count(model.n_features_in_, 'value')}, "
        f"{model.usage_.sum():.1f} in a code, with a mean squared error of {model.learning_curve_[-1, 1]:.3g}."
        + unfinished
    )


@app.command(sort_key=1)
def encode(
    model: Path,
    inputs: list[Path],
    /,
    *,
    output: Output = None,
    json: Json = False,
    nonzero: int | None = None,
    stride: Stride = None,
    marks: Marks = UNMARKED,
    jobs: Jobs = None,
    reading: Reading = PLAIN,
) -> None:
    """Write sparse codes: as CSV or JSON, or to a .npz file that scipy.sparse.load_npz opens.

    Parameters
    ----------
    model
        A dictionary from 'sparsight dictionary learn'.
    inputs
        Images and folders of them; or one table, array or folder of shards with a signal in each row.
    nonzero
        The most atoms in a code. By default, as in learning.
    """
    check_output(output, model, *inputs, marks.mask, formats=(*TABLES, ".npz"))
    dictionary = load_model(model, "SparseDictionary", jobs)
    dictionary.n_nonzero = dictionary.n_nonzero if nonzero is None else nonzero
    if _are_images(inputs):
        from sparsight.coding.patch_learning import patch_shape_of

        images = read_pictures(inputs, "grey" if patch_shape_of(dictionary).channels == 1 else "colour")
        coded = (sparsight.coding.encode(image, dictionary, stride) for image in WithGaps(images, marks))
        write_image_codes(output, images.names, coded, json)
    else:
        write_signal_codes(
            output, for_bare_values(dictionary), read_rows(io.read_signals, inputs[0], reading, dictionary), json
        )


@app.command(sort_key=2)
def denoise(model: Path, images: Inputs, /, *, output: Restored, noise: Noise = None, options: Options = USUAL) -> None:
    """Remove noise as 'sparsight denoise' does, but with a saved dictionary.

    Parameters
    ----------
    model
        A dictionary from 'sparsight dictionary learn', or from sparsight.coding.learn.
    """
    from sparsight.cli.restoring import Restorer

    Restorer(options, model).denoise(images, output, noise)


@app.command(sort_key=3)
def inpaint(
    model: Path, images: Inputs, /, *, output: Restored, marks: Marks = UNMARKED, options: Options = USUAL
) -> None:
    """Fill in gaps as 'sparsight inpaint' does, but with a saved dictionary.

    Parameters
    ----------
    model
        A dictionary from 'sparsight dictionary learn', or from sparsight.coding.learn.
    """
    from sparsight.cli.restoring import Restorer

    Restorer(options, model).inpaint(images, output, marks)


def _are_images(inputs: list[Path]) -> bool:
    for path in inputs:
        path.stat()  # a mistyped name is neither kind
    tables = [path for path in inputs if not io.holds_images(path)]
    if tables and len(inputs) > 1:
        raise ValueError(f"{tables[0]} is not an image. Give images only, or one table or folder of shards.")
    return not tables


def _patch_size(text: str) -> tuple[int, int]:
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.isdecimal() for side in sides):
        raise ValueError(f"--patch is a side such as 8, or WIDTHxHEIGHT such as 12x8, not {text}.")
    return int(sides[-1]), int(sides[0])
