"""Every public method and command on a made-up input at a tiny, a usual and a ten-times size."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import in_fresh_process, print_table, run_sections, timed, with_extra_memory

# Rows of a table and signals; the side of a photograph; pictures of objects.
SIZES = {"tiny": (100, 64, 10), "usual": (20_000, 512, 400), "ten times": (200_000, 1620, 4000)}


def _inputs(size):
    import numpy as np
    from PIL import Image
    from sklearn.datasets import load_sample_image

    from sparsight.datasets import make_objects

    (n_rows, side, n_pictures), rng = SIZES[size], np.random.default_rng(0)
    causes, on = rng.random((16, 200)) < 0.06, rng.random((n_rows, 16)) < 0.12
    table = (rng.random((n_rows, 200), np.float32) < np.where(on @ causes, 0.8, 0.01)).astype(np.float32)
    table[rng.random(table.shape, np.float32) < 0.02] = np.nan
    signals = ((rng.random((n_rows, 96)) < 0.05) @ rng.normal(size=(96, 48))).astype(np.float32)
    photograph = np.asarray(Image.fromarray(load_sample_image("flower.jpg")).convert("L").resize((side, side))) / 255
    photograph = (photograph + rng.normal(0, 0.05, photograph.shape)).clip(0.02, 0.98).astype(np.float32)
    scratched = np.where(np.indices(photograph.shape).sum(axis=0) % 40 < 2, np.nan, photograph)
    toys = make_objects(max(n_pictures // 10, 5), size=80)
    return (
        table,
        on[:, :3] @ [1, 2, 4],
        signals,
        photograph,
        scratched,
        toys.images[:n_pictures],
        toys.labels[:n_pictures],
    )


def _methods(size, folder):
    from sparsight import (
        BinaryMaximalCauses,
        CauseModel,
        DynamicNetwork,
        ObjectModel,
        SparseDictionary,
        coding,
        load,
        sparse_encode,
    )
    from sparsight.causes import select_causes
    from sparsight.objects import evaluate

    table, classes, signals, photograph, scratched, images, labels = _inputs(size)
    causes, atoms = BinaryMaximalCauses(16, random_state=0), SparseDictionary(96, random_state=0)
    network, objects, kept = DynamicNetwork(random_state=0), ObjectModel(random_state=0), {}
    chosen, recurrent = CauseModel(random_state=0), ObjectModel(engine="network", random_state=0)
    by_row = "fit", "partial_fit", "assign", "score_samples", "impute", "predict_cells", "odd_cells", "recommend"
    by_image = "predict", "familiarity", "recognize", "reconstruct", "segment"
    return {
        **{f"causes.{name}": lambda name=name: getattr(causes, name)(table) for name in by_row},
        "causes.transform": lambda: kept.update(transform=causes.transform(table)),
        "causes.inverse_transform": lambda: causes.inverse_transform(kept["transform"]),
        "causes.sample": lambda: causes.sample(len(table)),
        "causes.summary": lambda: causes.summary(),
        "causes.assess": lambda: causes.assess(table),
        "causes.bootstrap": lambda: causes.bootstrap(table),
        "causes.associate": lambda: causes.associate(table, {"kind": classes.astype(str)}),
        **{
            f"CauseModel.{name}": lambda name=name: getattr(chosen, name)(table)
            for name in ("fit", "transform", "predict", "score_samples", "impute", "odd_cells")
        },
        "select_causes": lambda: select_causes(table, causes),
        **{
            f"dictionary.{name}": lambda name=name: getattr(atoms, name)(signals)
            for name in ("fit", "partial_fit", "transform", "score")
        },
        "dictionary.inverse_transform, with transform": lambda: atoms.inverse_transform(atoms.transform(signals)),
        "sparse_encode, focuss": lambda: sparse_encode(signals, atoms.components_, method="focuss"),
        "coding.learn": lambda: kept.update(patches=coding.learn([photograph], random_state=0)),
        "coding.encode, decode": lambda: coding.decode(coding.encode(photograph, kept["patches"]), kept["patches"]),
        "coding.denoise": lambda: coding.denoise(photograph),
        "coding.inpaint": lambda: coding.inpaint(scratched),
        "network.fit": lambda: network.fit(kept["transform"], classes),
        "network.predict": lambda: network.predict(kept["transform"]),
        "network.run, a hundredth of the rows": lambda: network.run(kept["transform"][::100]),
        "objects.fit": lambda: objects.fit(images, labels),
        **{f"objects.{name}": lambda name=name: getattr(objects, name)(images) for name in by_image},
        "objects.detect": lambda: objects.detect(images, labels),
        "objects.evaluate, a quarter of the pictures": lambda: evaluate(objects, images[::4], labels[::4]),
        "objects.imagine": lambda: objects.imagine(labels),
        "objects.partial_fit, ten pictures": lambda: objects.partial_fit(images[:10], labels[:10]),
        "objects.save, load": lambda: (objects.save(folder / "objects.npz"), load(folder / "objects.npz")),
        "network engine: fit": lambda: recurrent.fit(images, labels),
        **{
            f"network engine: {name}": lambda name=name: getattr(recurrent, name)(images)
            for name in ("recognize", "segment", "trace")
        },
        "network engine: imagine": lambda: recurrent.imagine(labels),
    }


def _time_methods(size):
    with tempfile.TemporaryDirectory() as folder:
        for job in _methods("tiny", Path(folder)).values():  # loads the kernels
            job()
        cells = {}
        for name, job in _methods(size, Path(folder)).items():
            megabytes, (seconds, _) = with_extra_memory(timed, job)
            cells[name] = f"{seconds:.3f} s, {megabytes:.0f} MB"
    return cells


def _print_by_size(title, columns):
    print_table(title, ["", *SIZES], [[name, *(column[name] for column in columns)] for name in columns[0]])


def methods():
    _print_by_size(
        "Python, with the memory that each call adds, its result included",
        [in_fresh_process(_time_methods, size)[1] for size in SIZES],
    )


def _write_inputs(size, folder):
    import numpy as np
    import pandas as pd

    from sparsight.io import write_image

    table, _, _, photograph, scratched, images, labels = _inputs(size)
    pd.DataFrame(table).astype("Int8").add_prefix("item ").to_csv(folder / "table.csv", index=False, na_rep="NA")
    write_image(folder / "photo.png", photograph)
    write_image(folder / "scratched.png", np.nan_to_num(scratched, nan=0.0))
    write_image(folder / "mask.png", np.isnan(scratched))
    (folder / "toys").mkdir()
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        write_image(folder / "toys" / f"{label}__{index}.png", image)
    return str(labels[0])


COMMANDS = [
    "table table.csv",
    "causes fit table.csv -k 16 -o c.npz",
    "causes select table.csv",
    "causes show c.npz",
    *(f"causes {name} c.npz table.csv" for name in ("transform", "impute", "score", "recommend")),
    "causes sample c.npz",
    "report c.npz --data table.csv",
    "dictionary learn photo.png -o d.npz",
    "dictionary encode d.npz photo.png",
    "denoise photo.png -o out.png",
    "inpaint scratched.png --mask mask.png -o out.png",
    "objects train toys -o o.npz",
    "objects recognize o.npz toys",
    "objects segment o.npz toys -o masks",
    "objects detect o.npz toys --expect {label}",
    "objects imagine o.npz -o out.png",
    "report o.npz",
]


def _run(command, folder, **environment):
    """This process imports little, because a child's peak memory starts at its parent's."""
    start, arguments = time.perf_counter(), [sys.executable, "-m", "sparsight", *command.split()]
    with tempfile.TemporaryFile() as messages:
        child = subprocess.Popen(
            arguments, cwd=folder, env={**os.environ, **environment}, stdout=subprocess.DEVNULL, stderr=messages
        )
        _, status, usage = os.wait4(child.pid, 0)
        messages.seek(0)
        if status:
            sys.exit(f"{command}: {messages.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def _time_commands(size, cells):
    with tempfile.TemporaryDirectory() as folder:
        label = in_fresh_process(_write_inputs, size, Path(folder))[1]
        return {" ".join(command.split()[:2]): cells(command.format(label=label), folder) for command in COMMANDS}


def commands():
    def cell(command, folder):
        return "{:.1f} s, {:.0f} MB".format(*_run(command, folder))

    _time_commands("tiny", cell)  # fills the kernels' cache
    _print_by_size("Command line, start-up included", [_time_commands(size, cell) for size in SIZES])
    print(f"\n`sparsight --help`: {min(_run('--help', '.')[0] for _ in range(5)):.2f} s.")


def first_runs():
    def cell(command, folder):
        with tempfile.TemporaryDirectory() as empty:
            return f"{_run(command, folder, NUMBA_CACHE_DIR=empty)[0]:.1f}"

    with tempfile.TemporaryDirectory() as folder:
        rows = [*_time_commands("tiny", cell).items(), ("demo", cell("demo", folder))]
        rows.append(("demo, with all compiled", f"{min(_run('demo', folder)[0] for _ in range(2)):.1f}"))
    print_table("With no kernel compiled yet, on the tiny input", ["Command", "Seconds"], rows)


if __name__ == "__main__":
    run_sections(methods, commands, first_runs)
