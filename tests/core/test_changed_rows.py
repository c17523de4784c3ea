"""A fit never resumes from the checkpoint of rows that have since been corrected."""

import numpy as np
import pytest
from scipy import sparse

import sparsight
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.checkpoint import Checkpoint, keeping_checkpoints
from sparsight.io import Shards


@pytest.fixture(autouse=True)
def write_at_once(monkeypatch):
    monkeypatch.setattr("sparsight._core.persist.checkpoint.SECONDS_BETWEEN_WRITES", 0)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_any_one_cell_changes_a_checkpoints_identity(tmp_path, monkeypatch, hold):
    monkeypatch.setattr("sparsight._core.persist.checkpoint._CELLS_PER_HASH", 6)
    rows, path = np.eye(7, 3), tmp_path / "fit.checkpoint"
    with Runner(2) as runner:
        Checkpoint(path, rows=(runner, hold(rows))).offer(lambda: {"step": 1})
        assert Checkpoint(path, rows=(runner, hold(rows.copy()))).restore() == {"step": 1}
        for change in np.eye(rows.size):
            assert Checkpoint(path, rows=(runner, hold(rows + change.reshape(rows.shape)))).restore() is None


@pytest.mark.parametrize("kind", ["BinaryMaximalCauses", "SparseDictionary"])
def test_a_corrected_row_of_a_large_file_starts_the_fit_afresh(tmp_path, kind):
    def fit(rows, checkpoint):
        np.save(tmp_path / "rows.npy", rows)
        model = getattr(sparsight, kind)(4, max_iter=1, random_state=0, checkpoint=checkpoint)
        return model.fit(Shards(tmp_path / "rows.npy")).components_

    right, path = sparsight.datasets.make_bars(20_000, "noisy", random_state=0)[0].astype("u1"), tmp_path / "state"
    wrong = right.copy()
    wrong[100] = 1
    with pytest.raises(KeyboardInterrupt), keeping_checkpoints():
        fit(wrong, path)
        raise KeyboardInterrupt
    assert path.exists()
    np.testing.assert_array_equal(fit(right, path), fit(right, None))
