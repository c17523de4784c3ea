"""Binary formats, and the public tables."""

import gzip
import struct
from io import BytesIO

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse

from sparsight import io
from tests.io.helpers import NAN, check

MATRIX = np.array([[1, 0, 1], [0, 0, 1]])
FRAME = pd.DataFrame({"a": [True, False], "b": [0.0, NAN], "c": ["yes", "Yes"]}, pd.Index(["ann", "bob"], name="who"))


def idx_bytes(array):
    return b"\0\0\x08" + struct.pack(f">B{array.ndim}I", array.ndim, *array.shape) + array.astype("u1").tobytes()


SAVERS = {
    "bool.npy": lambda path: np.save(path, MATRIX.astype(bool)),
    "half.npy": lambda path: np.save(path, MATRIX.astype(">f2")),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(MATRIX)),
    "dense.npz": lambda path: np.savez_compressed(path, rows=MATRIX, seed=3),
    "dense.mat": lambda path: scipy_io.savemat(path, {"rows": MATRIX, "seed": 3}, do_compression=True),
    "dense.mtx": lambda path: scipy_io.mmwrite(path, MATRIX),
    "rows-idx2-ubyte.gz": lambda path: path.write_bytes(gzip.compress(idx_bytes(MATRIX))),
    "savetxt.txt": lambda path: np.savetxt(path, MATRIX),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_matrix(MATRIX)),
    "sparse.mat": lambda path: scipy_io.savemat(path, {"rows": sparse.csc_array(MATRIX)}),
    "sparse.mtx": lambda path: scipy_io.mmwrite(path, sparse.coo_array(MATRIX), field="pattern"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_arrays_read_the_same_from_every_format(tmp_path, name):
    SAVERS[name](tmp_path / name)
    table = io.read_table(tmp_path / name)
    check(table, MATRIX)
    assert isinstance(table.values, sparse.csr_array) == name.startswith("sparse")
    check(io.read_table(tmp_path / name, transpose=True, exclude=1), MATRIX.T[:, 1:], ["column 2"])


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.csv.gz"])
def test_what_pandas_writes(tmp_path, name):
    {"xlsx": FRAME.to_excel, "parquet": FRAME.to_parquet, "gz": FRAME.to_csv}[name.split(".")[-1]](tmp_path / name)
    table = io.read_table(tmp_path / name)
    check(table, [[1, 0, 1], [0, NAN, 1]], ["a", "b", "c"], ["ann", "bob"])
    assert table.id_name == "who"


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_of_notes_is_passed_over_but_two_tables_are_asked_about(tmp_path):
    table = [["Survey"], [], [None, "a", "b"], [None, 1, 0], [None, 0, None]]
    check(
        io.read_table(workbook(tmp_path / "one.xlsx", notes=[["Read me"]], data=table)), [[1, 0], [0, NAN]], ["a", "b"]
    )
    path = workbook(tmp_path / "two.xlsx", spring=table, autumn=[["c", "d"], [0, 1]])
    with pytest.raises(ValueError, match=r"spring, autumn.*--sheet"):
        io.read_table(path)
    check(io.read_table(path, sheet="Autumn"), [[0, 1]], ["c", "d"])


def test_a_formula_without_a_result_is_not_taken_for_a_missing_cell(tmp_path):
    with pytest.raises(ValueError, match="row 3 has a formula"):
        io.read_table(workbook(tmp_path / "book.xlsx", data=[["a", "b"], [1, 0], [0, "=A2"]]))


def test_names_beside_a_matlab_matrix_tell_its_sides(tmp_path):
    path = tmp_path / "words.mat"
    scipy_io.savemat(path, {"posts": MATRIX, "words": np.array(["tea", "coffee"], object), "groups": [4, 4, 5]})
    with pytest.raises(ValueError, match="--transpose"):
        io.read_table(path)
    table = io.read_table(path, transpose=True)
    check(table, MATRIX.T, ["tea", "coffee"])
    assert table.labels == {"groups": ["4", "4", "5"]}
    check(io.read_table(path, transpose=False), MATRIX, None, ["tea", "coffee"])


def test_several_matrices_are_asked_about(tmp_path):
    np.savez(tmp_path / "splits.npz", train=MATRIX, test=1 - MATRIX)
    with pytest.raises(ValueError, match=r"train, test.*--sheet"):
        io.read_table(tmp_path / "splits.npz")
    check(io.read_table(tmp_path / "splits.npz", sheet="test"), 1 - MATRIX)


@pytest.mark.parametrize("white", [255, 16, 1.0])
def test_grey_images_are_cut_at_half_their_range(tmp_path, white):
    np.save(tmp_path / "images.npy", np.array([[[0, 0.4, 0.6], [1, 0, 0]]]) * white)
    table = io.read_table(tmp_path / "images.npy")
    check(table, [[0, 0, 1, 1, 0, 0]])
    assert table.image_shape == (2, 3)
    assert f"above {white / 2:g}" in table.describe()


def test_a_folder_of_images_is_a_table(tmp_path):
    for name, image in (("a.png", MATRIX), ("b.png", 1 - MATRIX)):
        io.write_image(tmp_path / name, image.astype(float))
    np.testing.assert_array_equal(io.read_table(tmp_path).values, [MATRIX.ravel(), 1 - MATRIX.ravel()])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_counts_need_a_threshold(tmp_path, form):
    path = tmp_path / "counts.mtx"
    scipy_io.mmwrite(path, form(np.array([[1, 0, 3], [0, 0, 7]])))
    with pytest.raises(ValueError, match=r"column 3 holds 3.*--threshold"):
        io.read_table(path)
    table = io.read_table(path, threshold=1)
    check(table, [[0, 0, 1], [0, 0, 1]])
    assert sparse.issparse(table.values) == (form is sparse.csr_array)


def test_arrays_take_the_options_of_text_tables(tmp_path):
    np.save(tmp_path / "coded.npy", [[1, 2, 7], [2, 2, 8]])
    table = io.read_table(tmp_path / "coded.npy", yes=1, no=2, label=3)
    check(table, [[1, 0], [0, 0]], ["column 1", "column 2"])
    assert table.labels == {"column 3": ["7", "8"]}


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}, {}]]), "Python objects"),
        (np.array([["a", "b"]]), "not real numbers"),
        (np.array([[1j, 0]]), "not real numbers"),
        (np.array([[1, np.inf]]), "infinity"),
        (np.array([[1, NAN]]), "--blank"),
        (np.array([[1, 2], [2, 1]]), "--yes=1 --no=2"),
        (np.zeros(3), "shape"),
        (np.float64(1), "shape"),
        (np.zeros((2, 4, 4, 3)), "grey images"),
        (np.zeros((0, 3)), "0 rows"),
    ],
)
def test_unusable_arrays(tmp_path, array, message):
    np.save(tmp_path / "array.npy", array)
    with pytest.raises(ValueError, match=message):
        io.read_table(tmp_path / "array.npy")


def test_files_that_crash_scipy_do_not_crash_us(read):
    header = "%%MatrixMarket matrix coordinate integer general\n1 2 1\n"
    check(read(header + "1 2 1 ", "a.mtx"), [[0, 1]])
    with pytest.raises(ValueError, match="damaged"):
        read(header + "1 2 1\0\n", "a.mtx")
    scipy_io.savemat(file := BytesIO(), {"a": np.eye(2)})
    with pytest.raises(ValueError, match="damaged"):
        read(file.getvalue().replace(struct.pack("=II", 9, 32), struct.pack("=II", 8, 32)), "a.mat")  # no such type


def test_sparse_indices_outside_the_matrix_are_refused(tmp_path):
    np.savez(tmp_path / "bad.npz", format="csr", shape=[1, 2], data=[1], indices=[900], indptr=[0, 1])
    with pytest.raises(ValueError, match="indices"):
        io.read_table(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    ("name", "asks_for", "options", "shape"),
    [
        ("house-votes-84.data", None, {}, (435, 16)),
        ("zoo.data", "--one-hot 14,18", {"one_hot": 14, "label": 18}, (101, 21)),
        ("agaricus-lepiota.data", "--one-hot all", {"one_hot": "all", "label": 1}, (8124, 115)),
        ("groceries.csv", None, {}, (9835, 169)),
        ("retail.dat", None, {}, (88162, 16470)),
        ("20news_w100.mat", "--transpose", {"transpose": True}, (16242, 100)),
    ],
)
def test_public_tables(real_data, name, asks_for, options, shape):
    path = real_data / "tables" / name
    if asks_for:
        with pytest.raises(ValueError, match=asks_for):
            io.read_table(path)
    table = io.read_table(path, **options)
    assert table.shape == shape
    if table.lists_items:
        separator = "," if name.endswith(".csv") else None
        baskets = [{item.strip() for item in line.split(separator)} for line in path.read_text().splitlines()]
        assert table.values.sum() == sum(map(len, baskets))
        assert {table.column_names[at] for at in table.values[[-1]].indices} == baskets[-1]


def test_public_density_benchmarks(real_data):
    paths = list((real_data / "tables").glob("*.*.data"))
    assert len(paths) == 9
    for path in paths:
        check(io.read_table(path), np.loadtxt(path, delimiter=","))
