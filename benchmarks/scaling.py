"""Rows on disk and on a cluster: MNIST digits, shifted by up to two pixels, written as shards. Needs 4 GB of disk."""

import pickle
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import in_fresh_process, print_table, run_sections, timed
from sparsight import BinaryMaximalCauses, SparseDictionary
from sparsight.datasets import load_mnist
from sparsight.io import Shards

SHARD_ROWS = 50_000
MODELS = {
    "BinaryMaximalCauses, 64 causes": lambda **settings: BinaryMaximalCauses(64, tol=0, random_state=0, **settings),
    "SparseDictionary, 128 atoms": lambda **settings: SparseDictionary(128, n_nonzero=5, random_state=0, **settings),
}


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


@cache
def shards(n_rows):
    """A folder of shards, each sorted by digit."""
    mnist, rng, folder = load_mnist(), np.random.default_rng(0), Path(_scratch().name, str(n_rows))
    digits = (mnist.images[np.argsort(mnist.labels[:SHARD_ROWS], kind="stable")] > 127).astype(np.uint8)
    folder.mkdir()
    for index in range(n_rows // SHARD_ROWS):
        parts = [np.roll(digits[start::25], rng.integers(-2, 3, 2), (1, 2)) for start in range(25)]
        np.save(folder / f"part{index}.npy", np.stack(parts, axis=1).reshape(SHARD_ROWS, -1))
    return folder


def _fit_and_score(name, folder, n_passes):
    rows = Shards(folder)
    MODELS[name](max_iter=1).fit(rows[:5000])  # loads the kernels
    fitting, model = timed(lambda: MODELS[name](max_iter=n_passes).fit(rows))
    return fitting, timed(lambda: model.score(rows))[0]


def growth():
    rows = []
    for name in MODELS:
        for n_rows, n_passes in ((50_000, 20), (500_000, 2), (5_000_000, 1)):
            megabytes, (fitting, scoring) = in_fresh_process(_fit_and_score, name, shards(n_rows), n_passes)
            per_row = (f"{1e6 * seconds / n_rows:.1f}" for seconds in (fitting / n_passes, scoring))
            rows.append([name, f"{n_rows:,}", n_passes, *per_row, f"{megabytes:.0f}"])
    print_table(
        "From shards, two cores",
        ["Model", "Rows", "Passes", "fit, µs a row and pass", "score, µs a row", "Peak MB"],
        rows,
    )


def workers():
    from distributed import Client, LocalCluster

    from sparsight._core.compute import cluster

    source, results, sizes = Shards(shards(500_000)), [], {}
    add_up = cluster.add_up

    def measured(parts):
        parts = list(parts)
        sizes.setdefault("back", (len(parts), len(pickle.dumps(parts)) / 1e6))
        return add_up(parts)

    cluster.add_up = measured
    for n_workers in (1, 2):
        with (
            LocalCluster(
                n_workers=n_workers,
                threads_per_worker=1,
                host="127.0.0.1",
                scheduler_port=0,
                dashboard_address="127.0.0.1:0",
            ) as local,
            Client(local) as client,
        ):
            model = MODELS["BinaryMaximalCauses, 64 causes"](client=client, batch_size=50_000, repair=False, n_jobs=1)
            model.set_params(max_iter=1).fit(Shards(shards(50_000)))
            results.append(timed(lambda model=model: model.set_params(max_iter=3).fit(source))[0])
    alone = timed(lambda: model.set_params(client=None).fit(source))[0]
    rows = [
        [name, f"{seconds:.1f}", f"{results[0] / seconds:.2f}"]
        for name, seconds in zip(("No cluster, one core", "One worker", "Two workers"), (alone, *results), strict=True)
    ]
    print_table(
        "64 causes, 500,000 rows, 3 passes, 50,000 rows a step", ["Where", "Seconds", "Against one worker"], rows
    )
    print("\nEach step returns {} stripes' statistics, {:.1f} MB in all.".format(*sizes["back"]))


if __name__ == "__main__":
    run_sections(growth, workers)
