"""The real tables of the benchmarks of causes, as frames or arrays, and their splits."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from sparsight.datasets import load_mnist
from sparsight.io import read_table

STANDARD = ("nltcs", "plants", "baudio", "bnetflix", "pumsb_star")


def path_of(name):
    return next(Path(os.environ["SPARSIGHT_DATA"]).glob(f"*/{name}*"))


@cache
def digits(split):
    images = load_mnist(split).images
    return (images.reshape(len(images), -1) > 127).astype(np.uint8)


def standard_splits(name):
    return [
        pd.read_csv(path_of(f"{name}.{split}.data"), header=None).astype(float) for split in ("train", "valid", "test")
    ]


def leukaemia():
    """The lesions, and the published class."""
    table = pd.read_csv(path_of("aml.csv"), index_col=0)
    return table.drop(columns="class"), table["class"]


def survey():
    return read_table(path_of("thanksgiving.csv"), levels=True).to_frame()


def votes():
    return pd.read_csv(path_of("house-votes"), header=None).iloc[:, 1:].map({"y": 1.0, "n": 0.0, "?": np.nan}.get)


def groceries():
    return read_table(path_of("groceries.csv")).to_frame()


def mushrooms():
    """An unknown root, "?", is a level like any other."""
    table = pd.read_csv(path_of("agaricus"), header=None).iloc[:, 1:]
    return table.loc[:, table.nunique() > 1].astype("category")


def pan_genome():
    return pd.read_csv(path_of("presence_absence.Rtab"), sep="\t", index_col=0).T.astype(float)


def dna_splits():
    """Each position's three indicators, as one category of four bases."""
    bases = (split.to_numpy().reshape(len(split), 60, 3) @ [1, 2, 3] for split in standard_splits("dna"))
    return [
        pd.DataFrame(np.array(list("TACG"))[codes.astype(int)]).astype(pd.CategoricalDtype(list("TACG")))
        for codes in bases
    ]


def shuffled_splits(frame):
    """Training, validation and test rows: 60%, 15% and 25%."""
    order = np.random.default_rng(0).permutation(len(frame))
    return [frame.iloc[part] for part in np.split(order, [len(frame) * 60 // 100, len(frame) * 75 // 100])]


def splits(name):
    if name in STANDARD:
        return standard_splits(name)
    readers = {
        "mushrooms": mushrooms,
        "house votes": votes,
        "thanksgiving": survey,
        "pan-genome": pan_genome,
        "groceries": groceries,
    }
    return dna_splits() if name == "dna" else shuffled_splits(leukaemia()[0] if name == "aml" else readers[name]())


def level_numbers(frame):
    """Each cell as a number from 0 or NaN, and the number of levels of each column."""
    columns = [column for _, column in frame.items()]
    numbers = [column.cat.codes.where(column.notna()) if column.dtype == "category" else column for column in columns]
    sizes = [len(column.cat.categories) if column.dtype == "category" else 2 for column in columns]
    return np.column_stack(numbers).astype(float), np.array(sizes)


def hide(frame, seed):
    """The frame without 30% of its observed cells, and which those are."""
    is_hidden = (np.random.default_rng(seed).random(frame.shape) < 0.3) & frame.notna().to_numpy()
    return frame.mask(is_hidden), is_hidden
