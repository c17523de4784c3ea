"""Reading tables and shards, beside pandas and NumPy: python -m benchmarks.tables [SECTION...] [--write]."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.harness import in_fresh_process, print_table, run_sections, timed, with_extra_memory
from sparsight import io
from sparsight._core.compute.rows import one_pass

REAL = Path(os.environ.get("SPARSIGHT_DATA", "data"))


def cpu(job, repeats=3):
    return timed(job, repeats, time.process_time)[0]


def made_up_files(folder):
    """Each file's description, path and reader."""
    rng = np.random.default_rng(0)

    def marks(n_rows, n_columns):
        return pd.DataFrame(rng.random((n_rows, n_columns)) < 0.2).astype(int).add_prefix("sign ")

    def pairs(n_lines):
        items = pd.Series(rng.zipf(1.3, n_lines) % 5000).map("p{}".format)
        return pd.DataFrame({"order_id": np.sort(rng.integers(n_lines // 10, size=n_lines)), "item": items})

    signals = pd.DataFrame(rng.normal(size=(20_000, 64))).add_prefix("t")
    frames = {
        "0/1, 10,000 x 100": lambda: marks(10_000, 100),
        "0/1, 100,000 x 100": lambda: marks(100_000, 100),
        "0/1, 200 x 20,000": lambda: marks(200, 20_000),
        "Yes/No with IDs and gaps, 50,000 x 50": lambda: (
            marks(50_000, 50)
            .replace({0: "No", 1: "Yes"})
            .mask(marks(50_000, 50) > 0)
            .rename("p{}".format)
            .reset_index()
        ),
        "Signals, 17 digits, 20,000 x 64": lambda: signals,
        "Signals, 4 decimals, 20,000 x 64": lambda: signals.round(4),
        "Pairs, 300,000 lines": lambda: pairs(300_000),
        "Pairs, 3,000,000 lines": lambda: pairs(3_000_000),
    }
    for name, make in frames.items():
        make().to_csv(path := Path(folder) / "table.csv", index=False)
        yield name, path, io.read_signals if name.startswith("Signals") else io.read_table


def with_levels(path):
    return io.read_table(path, levels=True)


def pandas_way(path):
    """The same table by pandas: as it is, or for pairs as a sparse matrix."""
    frame = pd.read_csv(path, header=None if path.suffix == ".data" else 0)
    if "order_id" not in frame:
        return frame
    places = pd.factorize(frame["order_id"])[0], pd.factorize(frame["item"])[0]
    return sparse.csr_array((np.ones(len(frame), np.float32), places))


def extra_memory(read, path):
    (small := path.with_name("small.csv")).write_text("a,b\n1,0\n")
    read(small)  # so that libraries' own start-up is not counted
    return with_extra_memory(read, path)[0]


def text():
    def rows(folder):
        names = [
            "tables/plants.train.data",
            "tables/agaricus-lepiota.data",
            "studies/aml.csv",
            "studies/thanksgiving.csv",
        ]
        real = [(Path(name).name, REAL / name, with_levels) for name in names if (REAL / name).exists()]
        for files in (real, made_up_files(folder)):
            for name, path, read in files:
                jobs, size = (partial(read, path), partial(pandas_way, path)), path.stat().st_size / 2**20
                ours, theirs = (timed(job, 3)[0] for job in jobs)
                memory = ["", ""]
                if size > 15:
                    memory = [
                        f"{in_fresh_process(extra_memory, way, path)[1] / size:.1f}" for way in (read, pandas_way)
                    ]
                ratios = f"{ours / theirs:.1f}", f"{cpu(jobs[0]) / cpu(jobs[1]):.1f}"
                yield name, f"{size:.1f}", f"{ours * 1000:.0f}", f"{theirs * 1000:.0f}", *ratios, *memory

    header = ["File", "MB", "sparsight, ms", "pandas, ms", "Ratio", "Ratio of processor time"]
    header += ["sparsight's memory / file", "pandas' memory / file"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Text files", header, rows(folder))


def shards():
    def rows(folder):
        rng = np.random.default_rng(0)
        for name, n_rows, width, density in (("Dense", 200_000, 784, 0.2), ("Sparse", 1_000_000, 5000, 0.004)):
            (path := Path(folder) / name).mkdir()
            if name == "Dense":
                whole = (rng.integers(256, size=(n_rows, width), dtype=np.uint8) < 256 * density).view(np.uint8)
            else:
                whole = sparse.random_array((n_rows, width), density=density, format="csr", dtype=np.float32, rng=rng)
            for part in range(10):
                piece = whole[part * n_rows // 10 : (part + 1) * n_rows // 10]
                if name == "Dense":
                    np.save(path / f"part{part}.npy", piece)
                else:
                    sparse.save_npz(path / f"part{part}.npz", piece, compressed=False)
            for order, batch_size in (
                ("in order", None),
                ("in batches of 20,000", 20_000),
                ("in batches of 1,000", 1000),
            ):
                pieces = [
                    piece + batch.bounds(stripe)[0]
                    for batch in one_pass(n_rows, batch_size, 0, 1000)
                    for stripe in range(batch.n_stripes)
                    for piece in batch.pieces(stripe, 4096)
                ][:100]
                speeds = [
                    sum(map(len, pieces)) / cpu(lambda: [source[piece].shape for piece in pieces], 2)  # noqa: B023
                    for source in (io.Shards(path), whole)
                ]
                yield f"{name}, {n_rows:,} x {width:,}", order, *(f"{speed / 1e6:.2f}" for speed in speeds)

    with tempfile.TemporaryDirectory() as folder:
        print_table("Shards", ["Rows", "Read", "From shards, million rows/s", "From memory"], rows(folder))


if __name__ == "__main__":
    run_sections(text, shards)
