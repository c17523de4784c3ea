"""`sparsight dictionary`: learn atoms from images or signals, and code, denoise and inpaint with them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Group, Parameter

import sparsight
from sparsight import io
from sparsight.cli.damage import UNMARKED, Damage, Marks, WithGaps
from sparsight.cli.dictionary_output import write_image_codes, write_signal_codes
from sparsight.cli.flags import PLAIN, Jobs, Json, NewModel, Output, Pictures, Reading, Scheduler, Seed
from sparsight.cli.inputs import load_model, read_pictures, read_rows, remember
from sparsight.cli.outputs import MODELS, TABLES, check_output, checkpoint_for, picture_targets, say
from sparsight.io.wording import count

if TYPE_CHECKING:
    import numpy as np

    from sparsight.coding import SparseDictionary

app = App(name="dictionary", help="Learn sparse codes; denoise and inpaint images.")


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
    say(
        f"Wrote {output}: {count(len(model.components_), 'atom')} of {count(model.n_features_in_, 'value')}, "
        f"{model.usage_.sum():.1f} in a code, with a mean squared error of {model.history_[-1]:.3g}."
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
        images = read_pictures(inputs, "grey" if _channels(dictionary) == 1 else "colour")
        coded = (sparsight.coding.encode(image, dictionary, stride) for image in WithGaps(images, marks))
        write_image_codes(output, images.names, coded, json)
    else:
        write_signal_codes(output, dictionary, read_rows(io.read_signals, inputs[0], reading, dictionary), json)


@app.command(sort_key=2)
def denoise(
    model: Path,
    images: list[Path],
    /,
    *,
    output: Pictures,
    noise: float | None = None,
    stride: Stride = 1,
    jobs: Jobs = None,
) -> None:
    """Remove grain from images.

    Parameters
    ----------
    model
        A dictionary from 'sparsight dictionary learn', best learned on the noisy image itself.
    images
        Images and folders of them.
    noise
        The noise's standard deviation, with white at 255. By default it is estimated for each image.
    """

    def restore(name: str, image: "np.ndarray", dictionary: "SparseDictionary") -> "np.ndarray":
        level = sparsight.coding.estimate_noise(image) if noise is None else noise / 255
        if noise is None:
            say(f"{name}: the noise is about {255 * level:.1f} of 255.")
        return sparsight.coding.denoise(image, dictionary, level, 1 if stride is None else stride)

    _restore_all(model, images, UNMARKED, output, jobs, restore)


@app.command(sort_key=3)
def inpaint(
    model: Path,
    images: list[Path],
    /,
    *,
    output: Pictures,
    marks: Marks = UNMARKED,
    stride: Stride = None,
    jobs: Jobs = None,
) -> None:
    """Fill in scratches, writing and lost pixels: those that are transparent, in --mask, or of the --damage colour.

    Parameters
    ----------
    model
        A dictionary from 'sparsight dictionary learn', best learned on the damaged image itself.
    images
        Images and folders of them.
    """
    import numpy as np

    def restore(name: str, image: np.ndarray, dictionary: "SparseDictionary") -> np.ndarray:
        if not (share := np.isnan(image).mean()):
            raise ValueError(
                f"No pixel of {name} is marked as missing. Give a --mask that is white on the damage, paint the "
                "damage in one colour and name it with --damage, or erase it so that it is transparent."
            )
        say(f"{name}: {share:.2%} of the pixels are missing.")
        return sparsight.coding.inpaint(image, dictionary, stride=stride)

    _restore_all(model, images, marks, output, jobs, restore)


def _channels(dictionary: "SparseDictionary") -> int:
    from sparsight.coding.patches import PatchShape

    return PatchShape.of(dictionary).channels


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


def _restore_all(
    model: Path,
    inputs: list[Path],
    marks: Damage,
    output: Path,
    jobs: int | None,
    restore: Callable[[str, "np.ndarray", "SparseDictionary"], "np.ndarray"],
) -> None:
    dictionary = load_model(model, "SparseDictionary", jobs)
    images = read_pictures(inputs, "auto" if _channels(dictionary) == 1 else "colour")
    targets = picture_targets(output, images, model, marks.mask)
    for name, image, target in zip(images.names, WithGaps(images, marks), targets, strict=True):
        io.write_image(target, restore(name, image, dictionary))
    say(f"Wrote {targets[0]}." if len(targets) == 1 else f"Wrote {count(len(targets), 'image')} in {output}.")
