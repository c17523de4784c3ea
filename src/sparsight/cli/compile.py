"""`sparsight compile`: do once, at installation, the compiling that first runs would otherwise wait for."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Literal

import sparsight
from sparsight._core.progress import collect
from sparsight.cli.flags import Jobs
from sparsight.cli.outputs import say

Part = Literal["causes", "coding", "network", "objects"]


def compile_kernels(parts: list[Part] | None = None, /, *, jobs: Jobs = None) -> None:
    """Compile the models for this processor now, so that their first runs start at once.

    Run it after installing or upgrading. It takes about a minute, and does nothing that a first run would not.

    Parameters
    ----------
    parts
        What to compile. By default, everything.
    """
    from sparsight._core.compute.runner import Runner

    chosen = [part for part in _REHEARSALS if not parts or part in parts]
    # Numba compiles on one core at a time, so each part gets a process.
    n_processes, fresh = min(Runner(jobs).n_workers, len(chosen)), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(n_processes, fresh) as pool:
        collect("Compiling", pool.map(_rehearse, chosen), len(chosen))
    say(f"Compiled {', '.join(chosen)}.")


def _rehearse(part: Part) -> None:
    _REHEARSALS[part]()


def _causes() -> None:
    rows = sparsight.datasets.make_bars(300, "noisy", random_state=0)[0]
    grouped = sparsight.CauseModel(max_components=4, max_groups=2, random_state=0, n_jobs=1)
    for model in (
        sparsight.BinaryMaximalCauses(10, random_state=0, n_jobs=1).fit(rows),
        grouped.fit(rows),
        *(sparsight.CauseModel(12, 2, rule, random_state=0, n_jobs=1).fit(rows) for rule in ("max", "or")),
    ):
        model.bootstrap(rows, n_resamples=2).predict_cells(rows)
        model.transform(rows)
        model.odd_cells(rows)
        model.recommend(rows)


def _coding() -> None:
    import numpy as np

    rng = np.random.default_rng(0)
    picture = sparsight.datasets.make_objects(n_views=1).images[0] / np.float32(255)
    noisy = (picture + rng.normal(0, 0.05, picture.shape)).astype(np.float32)
    sparsight.coding.denoise(noisy)
    sparsight.coding.inpaint(np.where(rng.random(picture.shape) < 0.1, np.nan, noisy))
    sparsight.coding.encode(noisy, sparsight.coding.learn([noisy], max_iter=1))
    for signals in (noisy, noisy.astype(np.float64)):
        for method in ("greedy", "focuss"):
            sparsight.SparseDictionary(method=method, max_iter=1).fit(signals).score(signals)


def _objects(engine: Literal["matcher", "network"] = "matcher") -> None:
    import numpy as np

    toys = sparsight.datasets.make_objects(n_views=2)
    model = sparsight.ObjectModel(engine=engine, random_state=0, n_jobs=1).fit(toys.images[:4], toys.labels[:4])
    model.inspect(np.pad(toys.images[0], 64))
    model.imagine(toys.labels[:1])


# The longest come first, so that the processes end together.
_REHEARSALS: dict[Part, Callable[[], None]] = {
    "causes": _causes,
    "coding": _coding,
    "network": lambda: _objects("network"),
    "objects": _objects,
}
