import numpy as np
import pytest

from sparsight import BinaryMaximalCauses, SparseDictionary
from sparsight.io import Shards


@pytest.mark.parametrize(
    "model",
    [
        BinaryMaximalCauses(12, max_iter=1, random_state=0),
        SparseDictionary(24, n_nonzero=1, max_iter=1, random_state=0),
    ],
)
def test_rows_sorted_by_class_learn_as_well_as_shuffled_ones(model, tmp_path):
    rng = np.random.default_rng(0)
    chances = np.where(rng.random((12, 60)) < 0.2, 0.9, 0.02)
    rows = (rng.random((24_000, 60)) < chances.repeat(2000, axis=0)).astype(np.uint8)
    for index, one_class in enumerate(np.split(rows, 12)):
        np.save(tmp_path / f"class{index}.npy", one_class)
    shuffled = model.fit(rng.permutation(rows)).score(rows)
    assert model.fit(Shards(tmp_path)).score(rows) > 1.05 * shuffled  # scores are negative
