"""`sparsight demo`: the models, trained on built-in data, with held-out figures and pictures."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import sparsight
from sparsight._core.progress import task
from sparsight.cli.flags import Jobs, Seed
from sparsight.cli.outputs import make_output_folder

if TYPE_CHECKING:
    from sparsight.datasets import ImageSet

_VIEWS = 120
_REHEARSAL = """
import sparsight
toys = sparsight.datasets.make_objects(n_views=1)
sparsight.ObjectModel(engine="network", n_jobs=1).fit(toys.images[:2], toys.labels[:2])
"""


def demo(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The folder to write.")] = Path("sparsight-demo"),
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Train each kind of model on built-in data, print held-out figures, and write pictures and the models."""
    make_output_folder(output)
    from sparsight.reproduce.trials import views

    settings = {"random_state": seed, "n_jobs": jobs}
    with _compiling_the_network_meanwhile() if jobs != 1 else nullcontext():
        _causes(output, settings)
        toys = sparsight.datasets.make_objects(_VIEWS)
        train, test = views(toys, 0, 1, 3, 4), views(toys, 2)
        _dictionary(output, settings, train.images, test.images)
    _network(output, settings, train, test)
    print(f"\nPictures and models are in {output}. Next, try:\n  sparsight explore {output / 'network.npz'}")


@contextmanager
def _compiling_the_network_meanwhile() -> Iterator[None]:
    """Numba compiles on one core at a time, so a second process fills the cache with the network's kernels."""
    with subprocess.Popen([sys.executable, "-P", "-c", _REHEARSAL], stderr=subprocess.DEVNULL) as helper:
        try:
            yield
            with task("Preparing the network"):
                helper.wait()
        finally:
            helper.kill()


@contextmanager
def _section(title: str) -> Iterator[None]:
    print(title, flush=True)
    start = time.perf_counter()
    yield
    print(f"  ({time.perf_counter() - start:.1f} s)", flush=True)


def _draw(path: Path, title: str, plot: Callable[..., Any]) -> None:
    from matplotlib.figure import Figure

    from sparsight.report.tiles import save_figure

    figure = Figure(figsize=(9, 6))
    plot(ax=figure.subplots()).set_title(title)
    save_figure(figure, path)


def _causes(output: Path, settings: dict[str, Any]) -> None:
    import numpy as np

    from sparsight.datasets import load_digits
    from sparsight.datasets.bars import bars_found, make_bars
    from sparsight.report.tiles import plot_tiles

    with _section("Binary Maximal Causes"):
        rows, bars = make_bars(kind="noisy", random_state=settings["random_state"])
        model = sparsight.BinaryMaximalCauses(len(bars), **settings).fit(rows)
        print(f"  noisy bars: found {bars_found(model.components_, bars).sum()} of {len(bars)}")
        _draw(
            output / "bars.png",
            "Causes of noisy bars",
            partial(plot_tiles, model.components_.reshape(-1, 5, 5), columns=5),
        )

        digits = load_digits().images.reshape(-1, 64) > 127
        train, test = digits[:1500], digits[1500:]
        model = sparsight.BinaryMaximalCauses(24, **settings).fit(train)
        means = (train.sum(axis=0) + 0.5) / (len(train) + 1)
        independent = np.log(np.where(test, means, 1 - means)).sum(axis=1).mean()
        print(f"  8x8 digits, held out: {model.score(test):.1f} nats (independent pixels: {independent:.1f})")
        _draw(
            output / "causes.png",
            "Causes of digits",
            partial(plot_tiles, model.components_.reshape(-1, 8, 8), columns=6),
        )
        model.preprocessing_ = {"image_shape": [8, 8]}
        model.save(output / "causes.npz")


def _dictionary(output: Path, settings: dict[str, Any], train: Any, test: Any) -> None:
    import numpy as np

    from sparsight import coding
    from sparsight.report.tiles import plot_tiles

    with _section("Sparse coding"):
        model = coding.learn(train[::10], n_components=196, n_nonzero=3, **settings)
        errors = [
            np.mean((coding.decode(coding.encode(image, model), model) - image) ** 2)
            for image in test[::10] / np.float32(255)
        ]
        print(f"  196 atoms, 3 to an 8x8 patch, held out: {-10 * np.log10(np.mean(errors)):.1f} dB")
        _draw(output / "dictionary.png", "Atoms", partial(plot_tiles, model.components_.reshape(-1, 8, 8), signed=True))
        model.save(output / "dictionary.npz")


def _network(output: Path, settings: dict[str, Any], train: "ImageSet", test: "ImageSet") -> None:
    import numpy as np

    from sparsight.cli.demo_figure import network_figure
    from sparsight.objects.recurrent.scenes import KINDS, Stage
    from sparsight.report.tiles import save_figure

    with _section("The recurrent network"):
        model = sparsight.ObjectModel(engine="network", **settings).fit(train.images, train.labels)
        stage = Stage(test.images / np.float32(255), np.asarray(test.masks), test.labels)
        rng, rows = np.random.default_rng(settings["random_state"]), np.arange(len(test.labels))
        for name, kind in KINDS.items():
            share = model.score(stage.scenes(rows, kind, rng), test.labels)
            print(f"  {name}, {len(rows)} held-out views: {share:.1%} named rightly")
        save_figure(network_figure(model, stage, settings["random_state"]), output / "network.png")
        model.save(output / "network.npz")
