import pickle

import numpy as np
import pytest
from scipy import sparse

from sparsight import io
from sparsight._core.compute.rows import is_streamed
from tests.io.helpers import dense

ROWS = np.random.default_rng(0).integers(0, 2, (60, 7), np.uint8)
CUTS = [0, 1, 1, 5, 9, 12, 20, 30, 31, 40, 50, 55, 60]  # with an empty shard, and names that sort wrongly as text


def save(folder, rows=ROWS, kind="dense"):
    for number, part in enumerate(np.split(rows, CUTS[1:-1])):
        if kind == "dense":
            np.save(folder / f"part{number}.npy", part)
        else:
            sparse.save_npz(folder / f"part{number}.npz", sparse.csr_array(part), compressed=False)
    (folder / "README").write_text("Not a shard")
    return folder


@pytest.mark.parametrize("kind", ["dense", "sparse"])
@pytest.mark.parametrize("rows", [slice(None), slice(3, 33), slice(58, 99), slice(0, 0), [0, 1, 2, 30, 59], [40, 3, 3]])
def test_shards_index_like_the_whole_array(tmp_path, kind, rows):
    shards = pickle.loads(pickle.dumps(io.Shards(save(tmp_path, kind=kind))))
    assert is_streamed(shards)
    assert shards.shape == ROWS.shape
    assert sparse.issparse(shards[rows]) == (kind == "sparse")
    np.testing.assert_array_equal(dense(shards[rows]), ROWS[rows])


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_mapped_windows_give_the_same_rows_as_plain_reads(tmp_path, monkeypatch, kind):
    shards, rows = io.Shards(save(tmp_path, kind=kind)), [0, 2, 4, 59, 30, 12, 14, 15, 19, 3, 41, 43]
    monkeypatch.delattr("os.pread", raising=False)
    monkeypatch.setattr("sparsight.io.arrays.spans._WINDOW_BYTES", 40)
    np.testing.assert_array_equal(dense(shards[rows]), ROWS[rows])


def test_sparse_shards_may_differ_in_the_type_of_their_indices(tmp_path):
    for name, part, dtype in (("a", ROWS[:20], np.int32), ("b", ROWS[20:], np.int64)):
        matrix = sparse.csr_array(part)
        matrix.indices, matrix.indptr = matrix.indices.astype(dtype), matrix.indptr.astype(dtype)
        sparse.save_npz(tmp_path / f"{name}.npz", matrix, compressed=False)
    np.testing.assert_array_equal(dense(io.Shards(tmp_path)[10:30]), ROWS[10:30])


def test_a_foreign_byte_order_is_converted(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[np.nan, 1]], ">f4"))
    assert io.Shards(tmp_path)[:].dtype == np.float32
    np.testing.assert_array_equal(io.Shards(tmp_path)[:], [[np.nan, 1]])


def test_streamed_images_are_thresholded_as_they_are_read(tmp_path):
    table = io.read_table(save(tmp_path, (ROWS[:, :6] * 200 + 20).reshape(-1, 2, 3)))
    assert is_streamed(table.values)
    assert table.image_shape == (2, 3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(table.values))[5:50], ROWS[5:50, :6])


def test_a_large_array_is_streamed_unless_its_options_need_it_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("sparsight.io.tables.sources.STREAM_FROM_BYTES", 100)
    np.save(tmp_path / "rows.npy", ROWS)
    assert is_streamed(io.read_table(tmp_path / "rows.npy").values)
    assert is_streamed(io.read_signals(tmp_path / "rows.npy").values)
    np.testing.assert_array_equal(io.read_table(tmp_path / "rows.npy", transpose=True).values, ROWS.T)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: np.save(path, np.zeros((3, 9))), "same columns"),
        (lambda path: np.save(path, np.zeros(3)), "shape"),
        (lambda path: np.save(path, np.asfortranarray(ROWS)), "column by column"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        (lambda path: sparse.save_npz(path.with_suffix(".npz"), sparse.csr_array(ROWS)), "compressed=False"),
        (lambda path: np.savez(path.with_suffix(".npz"), ROWS), "not a shard"),
    ],
)
def test_a_wrong_shard_is_named(tmp_path, spoil, message):
    spoil(save(tmp_path) / "part3.npy")
    with pytest.raises(ValueError, match=f"part3.*{message}"):
        io.read_table(tmp_path)


def test_a_shard_that_shrinks_in_use_is_an_error_not_garbage(tmp_path):
    shards = io.Shards(save(tmp_path))
    (tmp_path / "part11.npy").write_bytes(b"")
    with pytest.raises(ValueError, match=r"part11\.npy was cut short"):
        shards[[0, 59]]
    (tmp_path / "part0.npy").unlink()
    with pytest.raises(ValueError, match=r"part0\.npy was cut short or removed"):
        shards[[0]]


@pytest.mark.parametrize(("indices", "indptr"), [([9], [0, 1]), ([-1], [0, 1]), ([0], [0, 2]), ([0], [1, 0])])
def test_a_sparse_shard_cannot_point_outside_itself(tmp_path, indices, indptr):
    np.savez(tmp_path / "a.npz", format="csr", shape=[1, 2], data=[1], indices=indices, indptr=indptr)
    with pytest.raises(ValueError, match="damaged"):
        io.Shards(tmp_path)[:]
