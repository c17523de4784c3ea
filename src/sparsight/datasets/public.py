"""Public data sets: from the folder that SPARSIGHT_DATA names, else downloaded once and checked by SHA-256."""

import gzip
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from sparsight._core.progress import task
from sparsight.datasets.image_set import ImageSet
from sparsight.io.arrays.idx import read_idx
from sparsight.io.images.files import open_image

_MNIST_MIRRORS = ("https://ossci-datasets.s3.amazonaws.com/mnist", "https://storage.googleapis.com/cvdf-datasets/mnist")
_MNIST_SHA256 = {
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
_COIL_MIRRORS = ("https://www.cs.columbia.edu/CAVE/databases/SLAM_coil-20_coil-100/coil-20",)
_COIL_SHA256 = "517c5594820eb40066ba0ff6842e7f09392bf7fde849bf9cb9c28445b0f29e88"


def load_mnist(split: str = "train") -> ImageSet:
    """MNIST (LeCun and Cortes): 60,000 "train" or 10,000 "test" digits of 28x28. `images > 127` binarises them.

    Parameters
    ----------
    split : {"train", "test"}, default="train"

    Returns
    -------
    ImageSet
        The digits and their labels. They are downloaded once, unless `$SPARSIGHT_DATA/mnist` has them.

    Examples
    --------
    >>> from sparsight import datasets
    >>> datasets.load_mnist("test").images.shape  # doctest: +SKIP
    (10000, 28, 28)
    """
    if split not in ("train", "test"):
        raise ValueError(f"split must be 'train' or 'test', not {split!r}.")
    prefix = "train" if split == "train" else "t10k"
    arrays = []
    for name in (f"{prefix}-images-idx3-ubyte.gz", f"{prefix}-labels-idx1-ubyte.gz"):
        path = _local("mnist", name) or _download(name, _MNIST_SHA256[name], _MNIST_MIRRORS, "mnist")
        with gzip.open(path) as file:
            arrays.append(read_idx(file))  # type: ignore[arg-type]
    return ImageSet(arrays[0], arrays[1].astype(np.int64))


def load_coil20(size: int = 64) -> ImageSet:
    """COIL-20 (Nene, Nayar and Murase, 1996): objects 1 to 20 in 72 poses, averaged down from 128x128 to `size`.

    Parameters
    ----------
    size : int, default=64
        The pixels along each side.

    Returns
    -------
    ImageSet
        With poses and angles. It is downloaded once, unless `$SPARSIGHT_DATA/coil-20` has it.

    Examples
    --------
    >>> from sparsight import datasets
    >>> datasets.load_coil20().images.shape  # doctest: +SKIP
    (1440, 64, 64)
    """
    folder = _local("coil-20")
    if folder is None:
        import pooch

        unpacked = _download("coil-20-proc.zip", _COIL_SHA256, _COIL_MIRRORS, "coil-20", pooch.Unzip())
        folder = next(Path(name).parent for name in unpacked if Path(name).name == "obj1__0.png")
    labels, poses = np.repeat(np.arange(1, 21), 72), np.tile(np.arange(72), 20)
    images = _stack([folder / f"obj{label}__{pose}.png" for label, pose in zip(labels, poses, strict=True)], size)
    return ImageSet(images, labels, poses, angles=poses * 5.0)


def load_orl_faces() -> ImageSet:
    """The ORL faces (Olivetti Research Laboratory; Samaria and Harter, 1994): people 1 to 40, ten 92x112 pictures each.

    They are never downloaded: put the folders s1 to s40 in `$SPARSIGHT_DATA/orl-faces`.

    Returns
    -------
    ImageSet
        With each picture's number as its pose.

    Examples
    --------
    >>> from sparsight import datasets
    >>> datasets.load_orl_faces().images.shape  # doctest: +SKIP
    (400, 112, 92)
    """
    folder = _local("orl-faces")
    if folder is None:
        raise FileNotFoundError(
            "The ORL faces are not here. Set SPARSIGHT_DATA to a folder that has orl-faces/s1/1.pgm and so on."
        )
    labels, poses = np.repeat(np.arange(1, 41), 10), np.tile(np.arange(10), 40)
    paths = [folder / f"s{label}" / f"{pose + 1}.pgm" for label, pose in zip(labels, poses, strict=True)]
    return ImageSet(_stack(paths), labels, poses)


def load_digits() -> ImageSet:
    """scikit-learn's 1,797 digits of 8x8 (Alpaydin and Kaynak), scaled to 0-255. They need no download.

    Returns
    -------
    ImageSet
        The digits and their labels.

    Examples
    --------
    >>> from sparsight import datasets
    >>> datasets.load_digits().images.shape
    (1797, 8, 8)
    """
    from sklearn import datasets

    digits = datasets.load_digits()
    return ImageSet(np.rint(digits.images * (255 / 16)).astype(np.uint8), digits.target)


def _local(*parts: str) -> Path | None:
    folder = os.environ.get("SPARSIGHT_DATA")
    return Path(folder, *parts) if folder and Path(folder, *parts).exists() else None


def _download(name: str, sha256: str, mirrors: Sequence[str], local_folder: str, processor: Any = None) -> Any:
    import pooch

    for mirror in mirrors:
        try:
            with task(f"Downloading {name}"):
                return pooch.retrieve(f"{mirror}/{name}", sha256, name, pooch.os_cache("sparsight"), processor)
        except (OSError, ValueError) as error:  # no connection, or a wrong checksum
            failure = error
    raise OSError(
        f"Could not download {name} ({type(failure).__name__}). Get it from {mirrors[0]}/{name}, put the data in a "
        f"folder named {local_folder}, and set SPARSIGHT_DATA to that folder's parent."
    ) from failure


def _stack(paths: Sequence[Path], size: int | None = None) -> np.ndarray:
    images = []
    for path in paths:
        with open_image(path) as image:
            grey = image.convert("L")
        images.append(np.asarray(grey if size is None else grey.resize((size, size), Image.Resampling.BOX)))
    return np.stack(images)
