"""Whatever the file, a reader gives the right table or a ValueError."""

import csv
from contextlib import suppress
from io import StringIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sparsight import io
from sparsight.io.tables.delimited import split
from tests.io.helpers import check, model_of
from tests.io.test_formats import FRAME, SAVERS

WORDS = [
    "0",
    "1",
    "2",
    "y",
    "n",
    "x",
    "",
    "",
    "?",
    "a",
    "b",
    "id",
    "tea",
    "item",
    "1.5",
    "1,5",
    "# c",
    "Total",
    '"',
    " ",
]
OPTIONS = {
    "layout": st.sampled_from(["table", "baskets", "pairs"]),
    "transpose": st.booleans(),
    "header": st.integers(0, 3),
    "blank": st.sampled_from(["absent", "missing"]),
    "threshold": st.just(1.0),
    "levels": st.just(True),
    "min_count": st.just(2),
    **{
        name: st.sampled_from(["1", "2", "a", "all"])
        for name in ("id", "item", "label", "exclude", "one_hot", "yes", "value", "split", "ordered")
    },
}
some_options = st.lists(st.sampled_from(sorted(OPTIONS)), max_size=3).flatmap(
    lambda names: st.fixed_dictionaries({name: OPTIONS[name] for name in names})
)
texts = st.builds(
    lambda rows, separator: "\n".join(map(separator.join, rows)),
    st.lists(st.lists(st.sampled_from(WORDS), max_size=4), max_size=7),
    st.sampled_from(",,; "),
)
damage = st.tuples(
    st.lists(st.tuples(st.integers(0, 1 << 16), st.integers(0, 255)), max_size=3), st.integers(0, 1 << 14)
)


def damaged(data, changes, keep):
    data = bytearray(data)
    for place, byte in changes:
        data[place % len(data)] = byte
    return bytes(data if changes else data[: keep % len(data)])


def read_or_refuse(read, *args, **options):
    """Only our own refusals count: one that NumPy raised by accident names no remedy."""
    try:
        return read(*args, **options)
    except ValueError as error:
        assert str(error).endswith((".", "?")), error
        return None


@settings(max_examples=150)
@given(texts, texts, some_options)
def test_any_text_is_read_or_refused(read, training, new, options):
    read_or_refuse(read, new, reader=io.read_signals)
    if (table := read_or_refuse(read, training, **options)) is None:
        return
    assert all(len(cells) == table.shape[0] for cells in table.carried.values())
    assert table.describe() and str(table.plan) and table.to_frame().shape == table.shape
    if (again := read_or_refuse(read, new, like=model_of(table), levels=True)) is not None:
        assert again.shape[1] == table.shape[1]


@settings(max_examples=150)
@given(
    cells=st.integers(2, 12).flatmap(
        lambda width: st.lists(st.lists(st.integers(0, 2), min_size=width, max_size=width), min_size=1, max_size=8)
    ),
    spelling=st.sampled_from([("0", "1", "?"), ("no", "Yes", "NA"), ("n", "y", "?"), ("FALSE", "TRUE", "n/a")]),
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from(["", "Survey\n", "Survey of 2024\n\n"]),
    has_header=st.booleans(),
    has_ids=st.booleans(),
)
def test_any_yes_no_table_is_read_rightly(read, cells, spelling, separator, title, has_header, has_ids):
    cells[-1][-1] = 0  # or it would be asked whether gaps mean no
    columns = [f"sign {at}" for at in range(len(cells[0]))]
    ids = [f"p{at}" for at in range(len(cells))]
    rows = [[name] * has_ids + [spelling[cell] for cell in row] for name, row in zip(ids, cells, strict=True)]
    table = read(title + "\n".join(map(separator.join, [["id"] * has_ids + columns] * has_header + rows)))
    numbered = [f"column {at + 2}" for at in range(len(columns))] if has_ids else None
    check(
        table, np.array([0, 1, np.nan])[np.array(cells)], columns if has_header else numbered, ids if has_ids else None
    )


@settings(max_examples=100)
@given(
    st.lists(
        st.lists(st.sampled_from([*"01010101é", "", "no", "a,b", 'c"d', "e\nf"]), min_size=2, max_size=4), max_size=4
    ),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_splitting_gives_back_what_was_written(rows, quoting):
    csv.writer(file := StringIO(), quoting=quoting, lineterminator="\n").writerows([["top"], *rows])
    cells = split(StringIO(file.getvalue()), ",")
    found = [cells.words.spell(cells.row(row)) for row in range(1, len(cells.lines))]
    assert found == [[cell.replace("\n", " ") for cell in row] for row in rows]
    assert (
        cells.lines[1:].tolist() == (2 + np.cumsum([0, *(1 + "".join(row).count("\n") for row in rows)])[:-1]).tolist()
    )


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers_across_blocks(monkeypatch, end):
    monkeypatch.setattr("sparsight.io.tables.delimited._BLOCK_SIZE", 12)
    cells = split(StringIO(end.join(["1  22 ", "", " 333\t4", '"5', '6" 7', "8"] * 3), newline=None), " ")
    found = {cells.lines[row]: cells.words.spell(cells.row(row)) for row in cells.filled_rows}
    once = {1: ["1", "22"], 3: ["333", "4"], 4: ["5 6", "7"], 6: ["8"]}
    assert found == {line + 6 * copy: words for copy in range(3) for line, words in once.items()}


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([",.", ";,", " ."]), st.sampled_from(["%.17g", "%.5f", "%.6e"]))
def test_measurements_are_what_python_makes_of_them(tmp_path, seed, marks, number_format):
    (separator, decimal), rng = marks, np.random.default_rng(seed)
    cells = np.char.mod(number_format, rng.normal(size=(300, 9)) * 10.0 ** rng.integers(0, 4, (300, 9))).astype(object)
    cells[rng.permutation(300)[:4], rng.integers(9, size=4)] = ["nan", "-9.9999", "1.0000", "7"]
    expected = np.where(cells == "-9.9999", np.nan, cells.astype(float))
    header = separator.join(["id", *(f"40{column}.1234" for column in range(9))])
    lines = [separator.join([f"{row}.25000", *cells[row]]) for row in range(300)]
    text = "\n".join([header, *lines[:260], header, *lines[260:]])
    (path := tmp_path / "table.txt").write_text(text.replace(".", decimal))
    options = {"header": 1, "id": "id", "missing": "-9.9999", "separator": separator}
    signals = io.read_signals(path, **options)
    np.testing.assert_array_equal(signals.values, expected)
    assert signals.row_names == [f"{row}{decimal}25000" for row in range(300)]
    above = io.read_table(path, threshold=0.5, **options).values
    np.testing.assert_array_equal(above, np.where(np.isnan(expected), np.nan, expected > 0.5))


@pytest.mark.parametrize("name", [*SAVERS, "table.xlsx", "table.parquet"])
def test_a_damaged_table_is_read_or_refused_by_name(tmp_path, name):
    path = tmp_path / name
    {**SAVERS, "table.xlsx": FRAME.to_excel, "table.parquet": FRAME.to_parquet}[name](path)
    whole = path.read_bytes()

    @settings(max_examples=2 if name.endswith(".mat") else 25)  # each MATLAB file starts a process
    @given(damage)
    def survives(how):
        path.write_bytes(damaged(whole, *how))
        try:
            assert io.read_table(path).describe()
        except ValueError as error:
            assert name in str(error)

    survives()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("extension", ["png", "jpg", "tif", "gif", "bmp", "webp", "ppm"])
def test_a_damaged_image_is_read_or_refused(tmp_path, extension):
    path = tmp_path / f"image.{extension}"
    Image.radial_gradient("L").resize((9, 7)).convert("RGB").save(path)
    whole = path.read_bytes()

    @settings(max_examples=25)
    @given(damage)
    def survives(how):
        path.write_bytes(damaged(whole, *how))
        with suppress(ValueError):
            image = io.read_images(path, max_side=64)[0]
            assert 0 <= image.min() <= image.max() <= 1

    survives()
