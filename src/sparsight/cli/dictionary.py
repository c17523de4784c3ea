"""`sparsight dictionary`: learn atoms from images or signals, and code, denoise and inpaint with them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Group, Parameter

import sparsight
from sparsight import io
from sparsight.cli.flags import PLAIN, Jobs, Json, NewModel, Output, Pictures, Reading, Scheduler, Seed
from sparsight.cli.inputs import load_model, read_pictures, read_signal_rows, remember
from sparsight.cli.outputs import check_output, checkpoint_for, picture_targets, say
from sparsight.cli.results import write_results
from sparsight.io.wording import count
from sparsight.safe_write import replacing

if TYPE_CHECKING:
    import numpy as np

    from sparsight.coding import ImageCodes, SparseDictionary
    from sparsight.io import ImageCollection

app = App(name="dictionary", help="Learn sparse codes; denoise and inpaint images.")

_ROWS_PER_BLOCK = 1 << 16
_COLOUR_TOLERANCE = 8 / 255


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


@dataclass(frozen=True, kw_only=True)
class Damage:
    """Which pixels are missing, besides transparent ones."""

    mask: Path | None = None
    """An image of the same size that is white where pixels are missing, and black elsewhere."""
    damage: str | None = None
    """The colour that marks missing pixels: white, magenta, '#ff0000'..."""
    grow: int = 0
    """Widen the gaps by this many pixels, to take in the soft edge of a brush or a scratch."""


@dataclass(frozen=True)
class _WithGaps(Sequence[Any]):
    """Images with NaN for their missing pixels, read one at a time."""

    images: "ImageCollection"
    marks: Damage

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Any) -> Any:
        import numpy as np
        from PIL import ImageColor
        from scipy.ndimage import maximum_filter

        image, file = self.images[index], self.images.files[index]
        if file.alpha:
            image[io.read_image(file.path, "alpha", page=file.page or 0)[..., 3] < 0.5] = np.nan
        if self.marks.mask is not None:
            mask = io.read_image(self.marks.mask)
            if mask.shape != file.shape:
                sizes = (f"{width}x{height}" for height, width in (mask.shape, file.shape))
                raise ValueError("The mask is {}, but {name} is {}. They must match.".format(*sizes, name=file.name))
            image[mask > mask.max() / 2] = np.nan  # masks of 0 and 1 are common too
        if self.marks.damage is not None:
            colour = np.divide(ImageColor.getcolor(self.marks.damage, "RGB"), 255, dtype=np.float32)
            pixels = io.read_image(file.path, "colour", page=file.page or 0)
            image[(np.abs(pixels - colour) <= _COLOUR_TOLERANCE).all(axis=2)] = np.nan
        if self.marks.grow > 0:
            width = 2 * min(self.marks.grow, max(file.shape)) + 1
            image[maximum_filter(np.isnan(image), width, axes=(0, 1))] = np.nan
        return image


_DEFAULTS, _UNMARKED = Settings(), Damage()
Learning = Annotated[Settings, Parameter(name="*", group=Group("Learning", sort_key=0), show_default=False)]
Marks = Annotated[Damage, Parameter(name="*", group=Group("Missing pixels", sort_key=0), show_default=False)]
Stride = Annotated[int | None, Parameter(help="The pixels from one patch to the next. More is faster.")]


@app.command(sort_key=0)
def learn(
    inputs: list[Path],
    /,
    *,
    output: NewModel,
    patch: str = "8",
    settings: Learning = _DEFAULTS,
    marks: Marks = _UNMARKED,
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
    check_output(output, *inputs, *filter(None, [marks.mask]))
    parameters = {
        **asdict(settings),
        "random_state": seed,
        "n_jobs": jobs,
        "client": scheduler,
        "checkpoint": checkpoint,
    }
    if _are_images(inputs):
        model = sparsight.coding.learn(_WithGaps(read_pictures(inputs), marks), _patch_size(patch), **parameters)
    else:
        table = read_signal_rows(inputs[0], reading)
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
    marks: Marks = _UNMARKED,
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
    check_output(output, model, *inputs, *filter(None, [marks.mask]))
    dictionary = _load(model, jobs)
    dictionary.n_nonzero = dictionary.n_nonzero if nonzero is None else nonzero
    if _are_images(inputs):
        images = read_pictures(inputs, "grey" if _channels(dictionary) == 1 else "colour")
        coded = (sparsight.coding.encode(image, dictionary, stride) for image in _WithGaps(images, marks))
        _write_image_codes(output, images.names, coded, json)
    else:
        _write_signal_codes(output, dictionary, inputs[0], reading, json)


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

    _restore_all(model, images, _UNMARKED, output, jobs, restore)


@app.command(sort_key=3)
def inpaint(
    model: Path,
    images: list[Path],
    /,
    *,
    output: Pictures,
    marks: Marks = _UNMARKED,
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


def _load(path: Path, jobs: int | None) -> "SparseDictionary":
    return load_model(path, "SparseDictionary").set_params(n_jobs=jobs)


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
    dictionary = _load(model, jobs)
    images = read_pictures(inputs, "auto" if _channels(dictionary) == 1 else "colour")
    targets = picture_targets(output, images, [model, *filter(None, [marks.mask])])
    for name, image, target in zip(images.names, _WithGaps(images, marks), targets, strict=True):
        io.write_image(target, restore(name, image, dictionary))
    say(f"Wrote {targets[0]}." if len(targets) == 1 else f"Wrote {count(len(targets), 'image')} in {output}.")


def _is_npz(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".npz"


def _write_npz(output: Any, codes: Any, **extras: Any) -> None:
    """What `scipy.sparse.save_npz` writes, with further arrays."""
    import numpy as np

    parts = {name: getattr(codes, name) for name in ("data", "indices", "indptr", "shape")}
    with replacing(output) as file:
        np.savez(file, format=b"csr", _is_array=True, **parts, **extras)


def _write_signal_codes(
    output: Path | None, dictionary: "SparseDictionary", path: Path, reading: Any, as_json: bool
) -> None:
    table = read_signal_rows(path, reading, dictionary)
    if hasattr(dictionary, "feature_names_in_"):
        del dictionary.feature_names_in_  # the columns now match, and the values carry no names
    if _is_npz(output):
        _write_npz(output, dictionary.transform(table.values))
        return
    starts = range(0, table.shape[0], _ROWS_PER_BLOCK)
    blocks = (dictionary.transform(table.values[start : start + _ROWS_PER_BLOCK]) for start in starts)
    columns = [f"atom {atom}" for atom in range(len(dictionary.components_))]
    write_results(output, columns, blocks, table=table, as_json=as_json)


def _write_image_codes(output: Path | None, names: list[str], coded: Iterator["ImageCodes"], as_json: bool) -> None:
    import numpy as np
    from scipy import sparse

    if _is_npz(output):
        images = list(coded)
        _write_npz(
            output,
            sparse.vstack([image.codes for image in images], format="csr"),
            means=np.vstack([image.means for image in images]),
            corners=np.vstack([image.corners for image in images]),
            image=np.repeat(np.arange(len(images)), [len(image.means) for image in images]),
            names=np.array(names),
        )
        return

    def blocks() -> Iterator[list[list[Any]]]:
        for name, image in zip(names, coded, strict=True):
            atoms, values, starts = image.codes.indices, image.codes.data, image.codes.indptr
            for row, (top, left) in enumerate(image.corners.tolist()):
                used = slice(starts[row], starts[row + 1])
                yield [[name, top, left, image.means[row], atoms[used], values[used]]]

    write_results(output, ["image", "top", "left", "mean", "atoms", "values"], blocks(), as_json=as_json)
