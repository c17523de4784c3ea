"""New files are read as the training file was."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import sparsight
from sparsight import io
from tests.io.helpers import NAN, check, dense, model_of

TRAINING = "id,fever,cough,rash\nann,1,0,1\nbob,0,1,0\n"
COLUMNS = ["fever", "cough", "rash"]


@pytest.mark.parametrize(
    "content",
    [
        "rash,fever,cough\n0,1,1\n",
        "Title\nRASH;Cough;age;Fever\nno;yes;40;yes\n",
        "1,1,0\n",
        "cough,fever\nfever\nrash\n",
    ],
)
def test_columns_are_matched_by_name(read, content):
    table = read(content, like=model_of(read(TRAINING)))
    np.testing.assert_array_equal((table.values @ np.eye(3))[0], [1, 1, 0])
    assert table.column_names == COLUMNS


def test_a_lacking_column_is_named(read):
    with pytest.raises(ValueError, match=r"lacks 1 column that the model needs \(cough\)"):
        read("fever,rash\n1,0\n", like=model_of(read(TRAINING)))


def test_matching_by_position_is_said_and_needs_the_same_width(read):
    model = model_of(read(TRAINING))
    table = read("cy,1,1,0\n", like=model)
    check(table, [[1, 1, 0]], COLUMNS, ["cy"])
    assert "by position" in table.describe()
    with pytest.raises(ValueError, match="2 columns"):
        read("1,0\n", like=model)


def test_answers_are_not_asked_for_twice(read):
    model = model_of(read("a,b,c\n1,2,x\n2,,y\n", yes=2, no=1, blank="absent", label="c"))
    table = read("c,b,a\nz,1,\n", like=model)
    check(table, [[0, 0]], ["a", "b"])
    assert table.labels == {"c": ["z"]}


def test_na_that_meant_absent_still_does(read):
    model = model_of(read("a,b\n1,NA\nNA,1\n", blank="absent"))
    check(read("a,b\nNA,?\n", like=model), [[0, NAN]], ["a", "b"])


def test_gaps_in_a_few_new_rows_are_unknown_cells(read):
    check(read("1,?,1\n", like=model_of(read(TRAINING))), [[1, NAN, 1]], COLUMNS)
    check(read("1,0,\n", like=model_of(read("0,1,\n1,0,1\n"))), [[1, 0, NAN]])


def test_categories_keep_their_columns(read):
    model = model_of(read("a,legs\n1,2\n0,4\n1,0\n", one_hot="legs"))
    columns = ["a", "legs=0", "legs=2", "legs=4"]
    table = read("legs,a\n4.0,1\n6,0\n", like=model)
    check(table, [[1, 0, 0, 1], [0, 0, 0, 0]], columns)
    assert "does not know (6)" in table.describe()
    check(read("a,legs=0,legs=2,legs=4\n1,0,1,0\n", like=model), [[1, 0, 1, 0]], columns)


def test_columns_left_out_of_training_stay_out_of_the_results(read):
    model = model_of(read("name,a,b\nann,1,0\nbob,1,1\n", exclude="name", min_count=2))
    table = read("name,a,b\ncy,0,1\n", like=model)
    check(table, [[0]], ["a"])
    assert table.carried == {}
    assert read(TRAINING, like=model_of(read(TRAINING)), exclude="id").carried == {}


def test_signals_are_matched_by_name_too(read):
    model = model_of(read("day,a,b\nmon,1.5,7\n", reader=io.read_signals, exclude="day"))
    check(read("b,day,a\n3,tue,0.5\n", reader=io.read_signals, like=model), [[0.5, 3]], ["a", "b"])


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("tea,whole milk\n", [[0, 1, 1]]),
        ("whole milk\n", [[0, 0, 1]]),
        ("TEA,salt\njam,tea\n", [[0, 1, 0], [1, 1, 0]]),
        ("jam,tea\njam,whole milk\n", [[1, 1, 0], [1, 0, 1]]),
        ("7,jam\n7,tea\n8,tea\n", [[1, 1, 0], [0, 1, 0]]),
        ("whole milk,tea,jam\n1,0,0\n", [[0, 0, 1]]),
    ],
)
def test_new_baskets_however_few(read, content, values):
    model = model_of(read("tea,jam\nwhole milk\ntea,whole milk,jam\n", "baskets.txt"))
    table = read(content, "new.txt", like=model)
    np.testing.assert_array_equal(table.values @ np.eye(3), values)


def test_baskets_of_wholly_unknown_items_are_refused(read):
    with pytest.raises(ValueError, match="knows none of its items"):
        read("salt,oil\nrice\n", like=model_of(read("tea,jam\njam\n")))


def test_a_model_fitted_in_python(read):
    named = SimpleNamespace(n_features_in_=2, feature_names_in_=np.array(["a", "b"], object))
    check(read("id,b,a\nann,1,0\n", like=named), [[0, 1]], ["a", "b"], ["ann"])
    with pytest.raises(ValueError, match="3 columns, but the model was trained on 2"):
        read("1,0,1\n", like=SimpleNamespace(n_features_in_=2))


def test_levels_of_a_model_fitted_in_python_are_matched_by_name(read):
    levels = [[0, "category", ["Maybe", "No", "Yes"], [0, 1, 2]], [2, "count", [0, 2], [0.5, 3]]]
    model = SimpleNamespace(n_features_in_=3, feature_names_in_=np.array(["a", "b", "c"], object), levels_=levels)
    assert read("c,b,a\n7,yes,yes\n", like=model, levels=True).to_frame().iloc[0].tolist() == ["Yes", 1, 7]


def test_new_images_keep_the_threshold_unless_their_scale_differs(tmp_path):
    def images(pixels, **options):
        np.save(tmp_path / "images.npy", np.array([[pixels]]))
        return io.read_table(tmp_path / "images.npy", **options)

    model = model_of(images([0, 100, 255]))
    assert model.preprocessing_["image_shape"] == [1, 3]
    check(images([0, 100, 130], like=model), [[0, 0, 1]])
    check(images([0, 0.4, 1], like=model), [[0, 0, 1]])
    check(images([0, 1, 1], like=model), [[0, 1, 1]])


@pytest.mark.parametrize("answers", [{"options": 3}, {"options": {"new": 1}}, {"categories": [1]}, {"columns": 5}])
def test_damaged_answers_are_refused(read, answers):
    with pytest.raises(ValueError, match="saved answers are damaged"):
        read("1,0\n", like=SimpleNamespace(n_features_in_=2, preprocessing_=answers))


RELEASED = Path(__file__).parent / "format_1"  # models from the first release's command line, and what it read for them
PINNED = [(name, case) for name, cases in json.loads((RELEASED / "answers.json").read_text()).items() for case in cases]


@pytest.mark.parametrize("levels", [False, True])
@pytest.mark.parametrize(("name", "case"), PINNED)
def test_a_model_of_the_first_release_reads_files_as_it_did(read, name, case, levels):
    table = read(case["file"], like=sparsight.load(RELEASED / f"{name}.npz"), levels=levels)
    np.testing.assert_array_equal(dense(table.values), np.array(case["values"], float))
    assert (table.column_names, table.carried) == (case["columns"], case["carried"])


def test_a_model_of_a_file_without_a_header_takes_no_new_row_for_one(read):
    model = model_of(read("p1,red,big\np2,red,small\np3,blue,big\np4,blue,big\n", one_hot="all"))
    check(read("p9,blue,small\n", like=model), [[1, 0, 0, 1]], list(model.feature_names_in_), ["p9"])


def test_long_form_with_a_ragged_last_column_is_not_taken_for_baskets(read):
    content = "order,item,note\n1,tea,gift\n1,jam,\n2,tea,\n2,salt,late\n"
    check(read(content, like=model_of(read(content))), [[1, 0, 1], [0, 1, 1]], ["jam", "salt", "tea"], ["1", "2"])
