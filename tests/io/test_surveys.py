"""What survey tools export, and answers that are not yes or no."""

import numpy as np
import pandas as pd
import pytest

from sparsight import io
from tests.io.helpers import BOUGHT, FOODS, LISTS, NAN, PADDED, advice, check, check_bought, model_of
from tests.io.test_formats import workbook

TICKS = BOUGHT.apply(lambda column: column.map({1: column.name, 0: ""}))
AGREEMENT = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


def export(frame, *headers):
    return pd.DataFrame([*headers, *frame.reset_index().values.tolist()]).to_csv(index=False, header=False)


def qualtrics(frame, import_ids=True):
    before = {"StartDate": "2024-01-05 10:00:00", "Status": "IP Address", "Finished": "True", "Progress": 100}
    frame = pd.concat([pd.DataFrame(before, frame.index), frame], axis=1)
    codes = ["ResponseId", *before, *(f"Q1_{at}" for at in range(1, 6))]
    texts = [
        "Response ID",
        "Start Date",
        "Response Type",
        "Finished",
        "Progress",
        *(f"Buy? - {food}" for food in FOODS),
    ]
    return export(frame, codes, texts, *[[f'{{"ImportId":"{code}"}}' for code in codes]] * import_ids)


EXPORTS = {
    "Qualtrics, numbers": (qualtrics(BOUGHT.astype(str).replace("0", "")), "Buy? - "),
    "Qualtrics, text": (qualtrics(TICKS), "Buy? - "),
    "Qualtrics, two lines": (qualtrics(TICKS, import_ids=False), "Buy? - "),
    "SurveyMonkey ticks": (export(TICKS, ["Respondent ID", "Buy?", "", "", "", ""], ["", *FOODS]), "Buy? - "),
    "SurveyMonkey numbers": (
        export(
            (BOUGHT * np.arange(1, 6)).astype(str).replace("0", ""), ["RespondentID", "Buy?", *[""] * 4], ["", *FOODS]
        ),
        "Buy? - ",
    ),
    "SurveyMonkey questions": (
        export(BOUGHT.map(["No", "Yes"].__getitem__), ["RespondentID", *FOODS], ["", *["Response"] * 5]),
        "",
    ),
    "ticks under one header": (export(TICKS, ["id", *(f"Buy? - {food}" for food in FOODS)]), "Buy? - "),
    "ticks from R": (export(TICKS.replace("", "NA"), ["id", *FOODS]), ""),
    "REDCap": (
        export(
            BOUGHT.map(["Unchecked", "Checked"].__getitem__).assign(done="Complete"), ["Record ID", *FOODS, "Complete?"]
        ),
        "",
    ),
    "REDCap, raw": (
        export(BOUGHT.assign(done=2), ["record_id", *(f"buy___{food}" for food in FOODS), "shop_complete"]),
        "buy___",
    ),
}


@pytest.mark.parametrize("levels", [False, True])
@pytest.mark.parametrize(("content", "prefix"), EXPORTS.values(), ids=EXPORTS)
def test_exports_need_no_options(read, content, prefix, levels):
    table = read(content, levels=levels)
    check_bought(table, prefix)
    assert not table.has_levels
    first_two = "".join(content.splitlines(keepends=True)[:-28])
    check(read(first_two, like=model_of(table)), BOUGHT[:2], table.column_names, ["p0", "p1"])


def test_either_line_of_qualtrics_names_the_columns(read):
    content = qualtrics(TICKS)
    check(read(content, header=1), BOUGHT, [f"Q1_{at}" for at in range(1, 6)], list(BOUGHT.index))
    check_bought(read(content, header=2, blank="absent"), "Buy? - ")
    assert read(content, exclude="Q1_5").shape == (30, 4)
    assert np.isnan(read(content, blank="missing").values).sum() == (BOUGHT == 0).values.sum()


@pytest.mark.parametrize("join", [", ".join, ";".join, lambda items: ";".join(items) + ";", "|".join, repr])
def test_several_answers_in_a_cell(read, join):
    form = pd.DataFrame({"Buy?": list(map(join, LISTS))}, pd.Index(BOUGHT.index, name="id"))
    check_bought(read(form.to_csv()))
    table = read(form.assign(cook=["Yes", "No"] * 15).to_csv())
    check(table, BOUGHT.assign(cook=[1, 0] * 15), [*(f"Buy?={food}" for food in FOODS), "cook"], list(BOUGHT.index))
    new = read(f'id,cook,Buy?\na,No,"{join(["tea", "oil"])}"\nb,No,\nc,Yes,NA\n', like=model_of(table))
    np.testing.assert_array_equal(new.values, [[0, 0, 0, 0, 1, 0], [0] * 6, [NAN] * 5 + [1]])
    assert "does not know (oil)" in new.describe()


def test_commas_inside_answers(read):
    names = dict(zip(FOODS, ["Beans, dried", "Jam (plum, fig)", "Rice", "Salt", "Tea"], strict=True))
    form = pd.DataFrame(
        {
            "Buy?": [", ".join(map(names.get, items)) for items in LISTS],
            "Cook?": ["Yes, often", "Yes, rarely", "No, never"] * 10,
            "Income": ["$10,000 to $24,999", "$0 to $9,999", "$25,000 and up"] * 10,
        }
    )
    frame = read(form.to_csv(index=False), levels=True).to_frame()
    assert list(frame) == [*(f"Buy?={name}" for name in names.values()), "Cook?", "Income"]
    np.testing.assert_array_equal(frame.iloc[:, :5], BOUGHT)
    assert list(frame["Cook?"]) == list(form["Cook?"]) and frame["Income"].min() == "$0 to $9,999"


@pytest.mark.parametrize(
    "scale",
    [
        AGREEMENT,
        ["Very dissatisfied", "Somewhat dissatisfied", "Neutral", "Somewhat satisfied", "Very satisfied"],
        ["Not at all interested", "Slightly interested", "Very interested"],
        ["None", "Mild", "Moderate", "Severe"],
        ["Under 18", "18-24", "25-34", "65+"],
        ["1 - Awful", "2", "3", "4 - Lovely"],
    ],
)
def test_scales_are_put_in_order(read, scale):
    answers = [*scale[::-1], *scale[1:], "Don't know"] * 3
    table = read(pd.DataFrame({"id": range(len(answers)), "q": answers, "ok": 1}).to_csv(index=False), levels=True)
    pd.testing.assert_extension_array_equal(
        table.to_frame()["q"].array, pd.Categorical([None if "know" in at else at for at in answers], scale, True)
    )
    assert "Don't know" in table.describe()


MIXED = BOUGHT.rename_axis("id").assign(
    town=["Ely", "Rye", "Hay"] * 10,
    keen=AGREEMENT * 6,
    pets=[0, 1, 2, 3, 1] * 6,
    weight=np.arange(30) / 7,
    seen=["2024-01-05", "2024-02-06"] * 15,
    remarks=[f"remark number {row}" * (row % 2) for row in range(30)],
)


def test_every_column_is_accounted_for(read):
    table = read(MIXED.to_csv(), levels=True)
    roles = ["id", *["yes/no"] * 5, "category", "ordered", "count", "label", "label", "left out"]
    assert [column.role for column in table.plan.columns] == roles
    assert all(name in str(table.plan) for name in MIXED) and "left out remarks (free text)" in table.describe()
    frame = table.to_frame()
    assert table.has_levels and frame.astype(object).equals(MIXED.iloc[:, :8].astype(object))
    np.testing.assert_allclose(table.covariates()["weight"], MIXED.weight)
    new = read("pets,keen,town,tea,salt,rice,jam,beans\n7,agree,Diss,1,1,1,1,1\n", like=model_of(table), levels=True)
    assert new.to_frame().dtypes.tolist() == frame.dtypes.tolist()
    np.testing.assert_array_equal(new.values[0, 5:], [NAN, 3, 7])


def test_options_give_the_kind_of_a_column(read):
    frame = read(MIXED.to_csv(), levels=True, categories="pets", ordered="town=Rye<Hay<Ely").to_frame()
    assert not frame.pets.cat.ordered and frame.town.min() == "Rye"
    with pytest.raises(ValueError, match="does not place Hay"):
        read(MIXED.to_csv(), levels=True, ordered="town=Rye<Ely")


def test_covariates_are_joined_by_id(read, tmp_path):
    table = read(BOUGHT.to_csv())
    MIXED[["town", "pets", "tea"]][:0:-1].to_csv(tmp_path / "more.csv", sep=";")
    frame = io.read_covariates(tmp_path / "more.csv", table)
    assert frame.iloc[0].isna().all() and "29 of 30 rows" in frame.attrs["note"]
    assert frame[1:].astype(object).equals(MIXED[["town", "pets", "tea"]][1:].astype(object))
    (tmp_path / "more.csv").write_text("id,age\np1,30\np1,31\n")
    with pytest.raises(ValueError, match="p1 has several lines"):
        io.read_covariates(tmp_path / "more.csv", table)


SLIP, CODED = BOUGHT.astype(object), BOUGHT.copy()
SLIP.loc["p3", "jam"], CODED.loc[["p3", "p4"], "jam"] = "yse", 9


@pytest.mark.parametrize("levels", [False, True])
@pytest.mark.parametrize(
    ("frame", "pattern", "expected"),
    [
        (SLIP, r"--missing=\w+", SLIP.mask(SLIP == "yse")),
        (BOUGHT.map(["-", "x"].__getitem__), r"--yes=\S+ --no=\S+", BOUGHT),
        (2 - BOUGHT, r"--yes=1 --no=2", BOUGHT),
        (BOUGHT.map(["", "seen"].__getitem__), r"--yes=\w+ --blank \w+", BOUGHT),
        (BOUGHT.map(["", "1"].__getitem__), r"--blank \w+", BOUGHT),
        (
            BOUGHT.map(["", "1"].__getitem__).assign(tea=["0", "1", ""] * 10),
            r"--blank \w+",
            BOUGHT.assign(tea=[0, 1, NAN] * 10),
        ),
    ],
)
def test_following_the_advice_gives_the_right_table(read, frame, pattern, expected, levels):
    table = read(frame.to_csv(), **advice(read, frame.to_csv(), pattern, levels=levels))
    check(table, expected, FOODS, list(BOUGHT.index))
    check(read(frame.to_csv(), like=model_of(table), levels=levels), expected, FOODS, list(BOUGHT.index))


def test_a_code_for_missing_is_not_a_count(read):
    table = read(CODED.to_csv(), **advice(read, CODED.to_csv(), r"--missing=\w+", levels=True))
    check(table, CODED.mask(CODED == 9), FOODS, list(BOUGHT.index))
    assert read(CODED.to_csv(), **advice(read, CODED.to_csv(), r"--ordered \w+", levels=True)).has_levels


@pytest.mark.parametrize("option", ["--exclude", "--label", "--one-hot"])
def test_the_advice_on_a_survey_keeps_its_unticked_boxes(read, option):
    survey = TICKS.assign(**{f"q{at}": [f"a{at}", f"b{at}", f"c{at}"] * 10 for at in range(6)}).to_csv()
    table = read(survey, **advice(read, survey, option + r" \S+"))
    np.testing.assert_array_equal(table.values[:, :5], BOUGHT)
    assert table.shape[1] == (23 if option == "--one-hot" else 5)


@pytest.mark.parametrize("line", [1, 2])
def test_either_of_two_header_lines_can_be_chosen(read, line):
    content = export(BOUGHT, ["id", *FOODS], ["Who?", *(f"{food}?" for food in FOODS)])
    table = read(content, **advice(read, content, f"--header {line}"))
    check(table, BOUGHT, [food + "?" * (line - 1) for food in FOODS], list(BOUGHT.index))
    assert "skipped 1 line" in table.describe()
    np.testing.assert_array_equal(read(content, like=model_of(table)).values, BOUGHT)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        *((BOUGHT.to_csv(), {name: "1"}) for name in ("sheet", "categories")),
        *((BOUGHT.to_csv(), option) for option in ({"blank": "absent"}, {"missing": -9}, {"yes": "on"})),
        ("id,a,b\n7,yes,no\n8,no,no\n", {"threshold": 1}),
        ("id,item,value\n7,5,yes\n7,6,no\n8,5,no\n", {"threshold": 1}),
        *(("1,2,3\n4\n2,4\n", option) for option in ({"threshold": 1}, {"blank": "absent"}, {"yes": 2})),
        ("order,item\n1,5\n1,7\n2,5\n", {"threshold": 1}),
        ("order,item\n1,tea\n1,jam\n2,tea\n", {"layout": "baskets", "transpose": True}),
    ],
)
def test_an_option_without_effect_is_refused(read, content, options):
    with pytest.raises(ValueError, match=f"--{list(options)[-1]} has no effect"):
        read(content, **options)


def test_a_series_of_columns_that_list_items_is_one_question(read):
    codes = PADDED.set_axis(BOUGHT.index).rename(columns=lambda at: f"dx{at + 1}")
    table = read(codes.assign(died=[0, 1] * 15).to_csv())
    check(table, BOUGHT.assign(died=[0, 1] * 15), [*(f"dx={food}" for food in FOODS), "died"], list(BOUGHT.index))
    np.testing.assert_array_equal(read("died,dx1,dx2\n1,tea,jam\n", like=model_of(table)).values, [[0, 1, 0, 0, 1, 1]])


def test_words_in_a_cell_are_split_at_spaces_only_when_asked(read):
    tags = pd.DataFrame({"tags": map(" ".join, LISTS)}, BOUGHT.index).to_csv()
    check_bought(read(tags, **advice(read, tags, r"--split \w+")))


def test_totals_rankings_and_contact_details_are_left_out(read):
    more = {"Total": BOUGHT.sum(axis=1), "Rank": ["a;b;c", "c;a;b", "b;c;a"] * 10, "Email": BOUGHT.index + "@x.org"}
    check_bought(table := read(BOUGHT.assign(**more).to_csv(), levels=True))
    assert table.plan.named("left out") == list(more) and not table.labels


@pytest.mark.parametrize("top", ["# Exported: 2024-01-05\n# Source: the shop\n", "Shop survey\n", "Shop survey\n\n"])
def test_a_title_does_not_make_answers_in_words_look_like_baskets(read, top):
    form = MIXED[["keen", "town"]].assign(glad=AGREEMENT[::-1] * 6, remarks=MIXED.remarks).to_csv()
    assert read(top + form, levels=True).to_frame().equals(read(form, levels=True).to_frame())


def test_units_full_width_digits_and_repeated_ids(read):
    table = read("id,a,b\n,-,-\np1,１,0\np1,0,ｙｅｓ\np2,0,0\n", layout="table")
    check(table, [[1, 0], [0, 1], [0, 0]], ["a", "b"], ["p1", "p1", "p2"])
    assert "kept 1 row with the ID of an earlier one" in table.describe()


def test_a_table_that_is_mostly_free_text_is_asked_about(read):
    tags = {f"tag {at}": [f"locus_{at}_{row}" * (row % 5 > 0) for row in range(30)] for at in "abcdef"}
    content = BOUGHT.assign(**tags).to_csv()
    check_bought(read(content, **advice(read, content, r"--exclude [\w-]+", levels=True)))


def test_only_the_options_of_training_can_be_repeated_for_a_model(read):
    model = model_of(read(MIXED.to_csv(), one_hot="town", levels=True))
    assert read(MIXED.to_csv(), like=model, one_hot="town", levels=True).shape == (30, model.n_features_in_)
    with pytest.raises(ValueError, match="--min-count has no effect on a trained model"):
        read(MIXED.to_csv(), like=model, min_count=2)


def test_a_workbook_whose_header_lines_differ_in_length(tmp_path):
    rows = [["Respondent ID", "Buy?"], [None, *FOODS], *TICKS.reset_index().values.tolist()]
    check_bought(io.read_table(workbook(tmp_path / "survey.xlsx", answers=rows)), "Buy? - ")


def test_two_numbers_in_a_survey_are_answers_and_not_a_decimal(read):
    answers = pd.DataFrame({"Q1": ["1,2", "2,3", "3"] * 10}, BOUGHT.index)
    table = read(export(answers, ["ResponseId", "Q1"], ["Response ID", "Buy?"], ['{"ImportId":"a"}'] * 2))
    check(table, [[1, 1, 0], [0, 1, 1], [0, 0, 1]] * 10, ["1", "2", "3"], list(BOUGHT.index))
