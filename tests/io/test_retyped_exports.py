"""Exports that someone has edited by hand read as the clean file does, or are refused with the cause."""

import pytest

from sparsight.io import read_table

LONG = "customer,item,present\n1,tea,1\n1,milk,1\n2,tea,1\n2,jam,1\n2,milk,0\n3,milk,1\n3,jam,1\n"
SURVEY = [
    ["RespondentID", "Do you cook?", "Which sides?", ""],
    ["", "Response", "Corn", "Rolls"],
    *([str(100 + at), ["Yes", "No"][at % 2], "Corn" * (at % 3 == 0), "Rolls" * (at % 4 == 0)] for at in range(12)),
]


def read(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
    return read_table(path)


@pytest.mark.parametrize(
    "text",
    [
        LONG.replace("present\n", "present\n,,-\n"),
        LONG.replace("present\n", "present\n-,-,-\n"),
        LONG.replace("2,jam", "２,jam"),
    ],
)
def test_long_form_with_a_line_of_dashes_or_a_full_width_digit(tmp_path, text):
    table = read(tmp_path, text)
    assert (table.row_names, table.column_names) == (["1", "2", "3"], ["jam", "milk", "tea"])
    assert table.values.toarray().tolist() == [[0, 1, 1], [1, 0, 1], [1, 1, 0]]


def test_a_surveymonkey_export_whose_columns_were_reordered_is_refused(tmp_path):
    assert read(tmp_path, "\n".join(",".join(row) for row in SURVEY)).shape == (12, 3)
    with pytest.raises(ValueError, match="order of the export"):
        read(tmp_path, "\n".join(",".join(row[::-1]) for row in SURVEY))


def test_an_item_with_a_stray_full_stop_is_pointed_out(tmp_path):
    assert "full stop" not in read(tmp_path, LONG).describe()
    assert "jam. also occurs without its full stop" in read(tmp_path, LONG.replace("2,jam", "2,jam.")).describe()
