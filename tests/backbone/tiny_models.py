"""One tiny model of each kind, kept in `models/` to show that files written earlier still load and work.

`write_all` shows how they were made. Never write them again: a new format gets files of its own.
"""

from pathlib import Path

import numpy as np

import sparsight

FOLDER = Path(__file__).with_name("models")
ROWS = np.repeat(np.eye(3), 2, axis=1)
ROW_LABELS = ["a", "b", "c"]
_Y, _X = np.mgrid[-16:16, -16:16]
PICTURES = 0.8 * np.array([np.hypot(_X, _Y) < 11, (np.minimum(abs(_X), abs(_Y)) < 3) & (np.hypot(_X, _Y) < 13)])
PICTURE_LABELS = ["disc", "cross"]


def write_all():
    rows, labels = np.tile(ROWS, (8, 1)), ROW_LABELS * 8
    with_gap = np.vstack([rows, [1, np.nan, 0, 0, 0, 0]])
    models = [
        sparsight.BinaryMaximalCauses(3, random_state=0).fit(with_gap),
        sparsight.SparseDictionary(3, n_nonzero=1, random_state=0).fit(rows),
        sparsight.DynamicNetwork((64,), code_size=32, code_active=4, random_state=2).fit(rows, labels),
        sparsight.ObjectModel(2, random_state=0).fit(PICTURES, PICTURE_LABELS),
    ]
    FOLDER.mkdir(exist_ok=True)
    for model in models:
        model.save(path := FOLDER / f"{type(model).__name__}.npz")
        with np.load(path) as saved:
            np.savez_compressed(path, **dict(saved))
