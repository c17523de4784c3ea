"""An ID and one item on each line, with or without a value."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from tests.io.helpers import BOUGHT, FOODS, NAN, advice, check, check_bought, dense, model_of

LONG = BOUGHT.rename_axis(index="patient_id", columns="symptom").stack().rename("present").reset_index()
PAIRS = LONG[LONG.present == 1].drop(columns="present")


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("order", list(permutations(LONG)))
def test_lines_that_say_no_are_no_in_any_column_order(read, order, index):
    table = read(LONG[list(order)].to_csv(index=index))
    check_bought(table)
    assert table.plan.named("value") == ["present"]


@pytest.mark.parametrize(
    "frame",
    [
        LONG.replace({"present": {1: "Yes", 0: "no"}}).rename(columns={"present": "reported"}),
        BOUGHT.reset_index(names="id").melt("id"),
        LONG.rename(columns={"patient_id": "id", "symptom": "name", "present": "value"}),
        LONG.assign(present=LONG.present * (1 + LONG.index % 7)).rename(columns={"present": "reads"}),
        PAIRS.assign(quantity=1 + PAIRS.index % 3, price=PAIRS.index / 8),
        PAIRS.rename(columns={"patient_id": "order_id"}).assign(reordered=PAIRS.index % 2),
        PAIRS.rename(columns={"patient_id": "Member_number", "symptom": "itemDescription"}).assign(Date="21-07-2015"),
        PAIRS.assign(sex=PAIRS.patient_id.str[-1].astype(int) % 2, smokes=PAIRS.patient_id.str.len() % 2),
    ],
)
def test_long_form_needs_no_options(read, frame):
    table = read(frame.to_csv(index=False), levels=True)
    check_bought(table)
    assert [column.name for column in table.plan.columns] == list(frame)
    check_bought(read(frame.to_csv(index=False), like=model_of(table)))


def test_a_threshold_is_applied_to_ratings(read):
    ratings = "userId,movieId,rating,timestamp\n1,31,5,900\n1,47,0.5,901\n2,31,3.5,950\n2,50,4.5,960\n3,47,1,970\n"
    table = read(ratings, threshold=3.5)
    check(table, [[1, 0, 0], [0, 0, 1], [0, 0, 0]], ["31", "47", "50"], ["1", "2", "3"])
    assert "left out timestamp" in table.describe()
    check(read("movieId,userId,rating\n47,9,4\n31,9,2\n", like=model_of(table)), [[0, 1, 0]], ["31", "47", "50"], ["9"])
    assert "above 0 are yes" in read(ratings).describe()
    assert np.isnan(read(ratings, threshold=3.5, blank="missing").values).sum() == 4


def test_headings_that_tell_nothing_are_asked_about(read):
    content = PAIRS.set_axis(["who", "what"], axis=1).assign(day=lambda pairs: pairs.index % 2 + 3).to_csv(index=False)
    check_bought(read(content, **advice(read, content, r"--id who --item what", levels=True)))
    assert read(content, **advice(read, content, "--layout table", levels=True)).shape[0] == len(PAIRS)


def test_a_column_that_may_say_no_is_asked_about(read):
    lines = LONG[(LONG.present == 1) | (LONG.index % 2 == 0)].rename(columns={"present": "confirmed"})
    content = lines.to_csv(index=False)
    table = read(content, **advice(read, content, r"--value \w+"))
    check_bought(table)
    assert "with no line as no" in table.describe()
    assert read(content, **advice(read, content, r"--exclude \S+")).values.sum() == len(lines)


def test_unknown_and_conflicting_values(read):
    table = read("id,item,value\n1,a,yes\n1,a,no\n1,b,NA\n2,a,?\n2,a,no\n2,b,yes\n")
    check(table, [[1, NAN], [0, 1]], ["a", "b"], ["1", "2"])
    assert "1 pair with both yes and no" in table.describe()


def test_answers_in_long_form_keep_their_levels(read):
    scale = ["Never", "Sometimes", "Often"]
    content = LONG.assign(present=[scale[at % 3] for at in LONG.index]).set_axis(["id", "question", "answer"], axis=1)
    table = read(content.to_csv(index=False), levels=True)
    assert list(table.to_frame()["jam"].cat.categories) == scale and table.shape == (30, 5)
    new = read("id,question,answer\nx,jam,Often\n", like=model_of(table), levels=True)
    check(new, [[NAN, 2, NAN, NAN, NAN]], FOODS, ["x"])
    assert read(content.to_csv(index=False), **advice(read, content.to_csv(index=False), "--one-hot all")).shape == (
        30,
        15,
    )


@pytest.mark.parametrize(
    "listing", ["p2\nnobody\np0\n", "patient_id\np2\nnobody\np0\n", "age,who\n3,p2\n4,nobody\n5,p0\n"]
)
def test_listed_samples_without_a_line_are_rows(read, tmp_path, listing):
    (tmp_path / "samples.txt").write_text(listing)
    table = read(PAIRS.to_csv(index=False), samples=tmp_path / "samples.txt")
    kept = BOUGHT.reindex(["p2", "nobody", "p0"], fill_value=0)
    pd.testing.assert_frame_equal(table.to_frame(), kept.loc[:, kept.any()], check_dtype=False, check_names=False)
    assert "1 listed sample with no line" in table.describe() and "does not list" in table.describe()


def test_labels_that_conflict_within_an_id_are_reported(read):
    table = read("id,item,ward\n1,tea,\n1,jam,A\n2,tea,B\n2,jam,C\n3,tea,A\n", label="ward")
    assert table.labels == {"ward": ["A", "B", "A"]}
    assert "ward differs within 1 ID (2)" in table.describe()


def test_lines_without_an_id(read):
    merged = read("order,item\n1,tea\n,jam\n2,tea\n3,jam\n,tea\n")
    check(merged, [[1, 1], [0, 1], [1, 1]], ["jam", "tea"], ["1", "2", "3"])
    guests = read("customer,item\n1,tea\n1,jam\n,salt\n2,tea\n")
    check(guests, [[1, 1], [0, 1]], ["jam", "tea"], ["1", "2"])
    assert "left out 1 line with no ID (from line 4)" in guests.describe()


def test_a_mutation_file(read):
    lines = [
        f"{gene}\t7\t{'Silent' if gene == 'tea' else 'Missense_Mutation'}\t{who}\t0\n" for who, gene in PAIRS.values
    ]
    header = "#version 2.4\nHugo_Symbol\tChromosome\tVariant_Classification\tTumor_Sample_Barcode\tScore\n"
    check_bought(read(header + "".join(lines), "cohort.maf"))
    table = read(header + "".join(lines), "cohort.maf", value="Variant_Classification", no="Silent")
    np.testing.assert_array_equal(dense(table.values), BOUGHT.assign(tea=0))


def test_visits_with_several_signs_stay_a_table(read):
    visits = BOUGHT.assign(drug=["a", "b", "c"] * 10).set_axis(np.arange(30) // 3 + 100).rename_axis("patient_id")
    assert read(visits.to_csv(), levels=True).shape == (30, 6)


def test_two_item_baskets_for_a_model_of_pairs(read):
    table = read("tea,jam\nrice,salt\ntea,salt\n", like=model_of(read(PAIRS.to_csv(index=False))))
    check(table, [[0, 1, 0, 0, 1], [0, 0, 1, 1, 0], [0, 0, 0, 1, 1]], FOODS)


def test_ids_that_come_together_are_a_sign_of_long_form_whatever_the_headings(read):
    events = PAIRS.set_axis(["SUBJ", "EVENT"], axis=1).assign(STUDY="x", SEQ=PAIRS.index % 5 + 1, SITE="a", ARM="b")
    content = events.to_csv(index=False)
    check_bought(read(content, **advice(read, content, r"--id \w+ --item \w+", levels=True)))
