"""Whole jobs that between them use every required library. `make test-lowest` runs them on the oldest versions."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sparsight
from sparsight.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*lines):
        for line in lines:
            assert main(line.split()) == 0, line

    return run


@pytest.mark.parametrize("name", ["bars.csv", "bars.xlsx", "bars.parquet"])
def test_causes(run, name):
    rows, bars = sparsight.datasets.make_bars(400, random_state=0)
    frame = pd.DataFrame(rows.astype(int)).add_prefix("cell ")
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[name.split(".")[1]](name, index=False)
    run(f"causes fit {name} -k 10 -o bars.npz", "causes show bars.npz", "report bars.npz")
    assert (sparsight.load("bars.npz").components_.round() @ bars.T == 5).any(axis=0).all()


def test_objects(run, tmp_path):
    toys = sparsight.datasets.make_objects(n_views=4)
    for number, (image, label) in enumerate(zip(toys.images[:12], toys.labels, strict=False)):
        (tmp_path / "toys" / label).mkdir(parents=True, exist_ok=True)
        sparsight.io.write_image(f"toys/{label}/{number}.png", image)
    Image.open(f"toys/{toys.labels[5]}/5.png").convert("RGB").save("photo.avif", quality=95)
    run("objects train toys -o toys.npz", "objects recognize toys.npz photo.avif -o found.csv")
    assert pd.read_csv("found.csv")["label"].tolist() == [toys.labels[5]]


def test_restoration(run):
    clean = 0.2 + 0.6 * sparsight.datasets.make_objects(n_views=1).images[0] / 255
    noisy = (clean + np.random.default_rng(0).normal(0, 0.05, clean.shape)).clip(0, 1)
    sparsight.io.write_image("noisy.png", noisy)
    run("dictionary learn noisy.png -o atoms.npz", "dictionary denoise atoms.npz noisy.png -o clean.png")
    assert np.std(sparsight.io.read_image("clean.png") - clean) < 0.035
