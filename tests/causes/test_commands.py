import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from sparsight import BinaryMaximalCauses, load
from sparsight.cli.main import main
from sparsight.datasets import make_bars

ILLNESSES = {"flu": ["fever", "cough", "aches"], "allergy": ["sneezing", "itching", "rash"]}
SYMPTOMS = [symptom for symptoms in ILLNESSES.values() for symptom in symptoms]


@pytest.fixture
def run(capsys):
    def run_command(*arguments, status=0):
        found = main(["causes", *map(str, arguments)])
        captured = capsys.readouterr()
        assert found == status, captured.err
        return captured

    return run_command


def as_frame(captured):
    return pd.read_csv(io.StringIO(captured.out))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("causes"), np.random.default_rng(0)
    is_ill = np.repeat(rng.random((300, 2)) < [0.4, 0.2], 3, axis=1)
    table = pd.DataFrame(np.where(rng.random((300, 6)) < np.where(is_ill, 0.95, 0.02), "yes", "no"), columns=SYMPTOMS)
    table.assign(ward="east").rename(index="p{}".format).to_csv(folder / "patients.csv", index_label="patient")
    (folder / "new.csv").write_text(
        "patient,rash,itching,sneezing,aches,cough,fever,ward\nann,no,no,no,?,yes,yes,west\nbo,no,yes,yes,no,no,no,east\n"
    )
    arguments = ["causes", "fit", str(folder / "patients.csv"), "--label", "ward", "-o", str(folder / "model.npz")]
    assert main(arguments) == 0
    return folder


def test_fit_chooses_the_number_and_show_names_the_features(run, folder):
    text = run("show", folder / "model.npz", "--top", 3).out
    first, second = text.split("Cause 1: on in ")
    assert all(name in first for name in ILLNESSES["flu"]) and all(name in second for name in ILLNESSES["allergy"])
    assert "Cause 2" not in text and "lift" in text
    records = json.loads(run("show", folder / "model.npz", "--json").out)
    assert records[0].keys() >= {"cause", "prevalence", "feature", "probability", "lift"}


def test_transform_matches_columns_by_name_and_carries_ids_and_labels(run, folder):
    soft = as_frame(run("transform", folder / "model.npz", folder / "new.csv"))
    assert soft[["patient", "ward"]].to_numpy().tolist() == [["ann", "west"], ["bo", "east"]]
    assert_allclose(soft[["cause_0", "cause_1"]], np.eye(2), atol=0.1)
    assert run("transform", folder / "model.npz", folder / "new.csv", "--hard").out.endswith("bo,east,0,1\n")


def test_impute_fills_only_the_gap(run, folder):
    filled = as_frame(run("impute", folder / "model.npz", folder / "new.csv"))
    assert 0.8 < filled.loc[0, "aches"] < 1 and filled.loc[1, SYMPTOMS].tolist() == [0, 0, 0, 1, 1, 0]
    assert as_frame(run("impute", folder / "model.npz", folder / "new.csv", "--hard")).loc[0, "aches"] == 1


def test_score_names_what_makes_a_row_odd(run, folder):
    captured = run("score", folder / "model.npz", folder / "new.csv", "--odd", 1)
    scores = as_frame(captured)
    assert scores.loc[1, "odd_cells"] == "not rash" and scores.loc[1, "score"] < scores.loc[0, "score"]
    assert f"{scores['score'].mean():.3f} nats" in captured.err


def test_baskets_get_recommendations(run, tmp_path):
    (tmp_path / "baskets.csv").write_text("tea,milk,sugar\nbread,jam\ntea,milk,sugar,bread,jam\nsoap\n" * 30)
    (tmp_path / "new.csv").write_text("tea,milk\njam\n")
    run("fit", tmp_path / "baskets.csv", "-k", 3, "--resamples", 0, "-o", tmp_path / "model.npz")
    records = json.loads(run("recommend", tmp_path / "model.npz", tmp_path / "new.csv", "--top", 2, "--json").out)
    assert [record["items"][0] for record in records] == ["sugar", "bread"]
    assert (
        as_frame(run("score", tmp_path / "model.npz", tmp_path / "new.csv", "--odd", 1))["odd_cells"][0] == "not sugar"
    )


def test_select_lists_the_numbers_and_saves_the_choice(run, folder, tmp_path):
    captured = run("select", folder / "patients.csv", "--label", "ward", "-k", 1, 2, 4, "--save", tmp_path / "m.npz")
    assert as_frame(captured)[["causes", "chosen"]].to_numpy().tolist() == [[1, 0], [2, 1], [4, 0]]
    assert "independent columns" in captured.err and load(tmp_path / "m.npz").n_components == 2


def test_k_alone_gives_the_papers_model_and_marks_what_noise_would_give(run, tmp_path):
    noise = (np.random.default_rng(0).random((300, 12)) < 0.2).astype(np.uint8)
    np.save(tmp_path / "noise.npy", noise)
    assert (
        "Could be noise" in run("fit", tmp_path / "noise.npy", "-k", 2, "--resamples", 0, "-o", tmp_path / "m.npz").err
    )
    assert_allclose(load(tmp_path / "m.npz").components_, BinaryMaximalCauses(2, random_state=0).fit(noise).components_)
    assert run("show", tmp_path / "m.npz").out.count("[could be noise") == 2
    assert set(as_frame(run("show", tmp_path / "m.npz", "--overview"))["verdict"]) == {"could be noise"}
    run("show", tmp_path / "m.npz", "-o", tmp_path / "map.svg")
    assert (tmp_path / "map.svg").read_text().count("(could be noise)") == 2
    assert "cause_0, cause_1" in run("transform", tmp_path / "m.npz", tmp_path / "noise.npy").err


def test_every_command_works_on_a_model_without_structure(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = pd.DataFrame(np.random.default_rng(0).random((200, 6)) < 0.3, columns=SYMPTOMS).astype(int)
    noise.assign(ward=["east", "west"] * 100).to_csv("noise.csv", index=False)
    assert "No structure found" in run("fit", "noise.csv", "--label", "ward", "-o", "m.npz").err
    assert (
        run("show", "m.npz").out.startswith("No structure found")
        and json.loads(run("show", "m.npz", "--json").out) == []
    )
    for command in ("transform", "impute", "score", "recommend"):
        assert len(as_frame(run(command, "m.npz", "noise.csv"))) == 200
    assert as_frame(run("associate", "m.npz", "noise.csv")).empty and len(as_frame(run("sample", "m.npz"))) == 100
    run("bootstrap", "m.npz", "noise.csv", "--resamples", 2)
    for arguments in (["-o", "map.pdf"], ["noise.csv", "-o", "rows.pdf"]):
        run("show", "m.npz", *arguments)
        assert (tmp_path / arguments[-1]).read_bytes().startswith(b"%PDF")


def test_a_survey_goes_from_file_to_figure_in_its_own_words(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, is_young = np.random.default_rng(0), np.arange(300) % 3 == 0

    def answers(young, old):
        return np.where(is_young ^ (rng.random(300) < 0.05), rng.choice(young, 300), rng.choice(old, 300))

    survey = pd.DataFrame(
        {
            "id": [f"r{number}" for number in range(300)],
            "drink": answers(["cola"], ["tea", "coffee"]),
            "cycles": answers(["yes"], ["no"]),
            "reads": answers(["no"], ["yes"]),
            "travel": answers(["bus", "train"], ["car"]),
        }
    )
    survey.loc[0, ["drink", "cycles", "reads", "travel"]] = ["", "yes", "no", "bus"]
    survey.loc[3, ["drink", "cycles", "reads", "travel"]] = ["tea", "yes", "no", "bus"]
    survey.to_csv("survey.csv", index=False)
    pd.DataFrame({"id": survey["id"], "age": rng.normal(50 - 20 * is_young, 10)})[::-1].to_csv("ages.csv", index=False)
    run("fit", "survey.csv", "-k", 0, "--groups", 2, "--resamples", 0, "-o", "m.npz")
    run("bootstrap", "m.npz", "survey.csv", "--resamples", 5)
    run("rename", "m.npz", "group_1=$young$")
    text = run("show", "m.npz").out
    assert "drink = cola" in text.split("$young$")[1] and text.count("[stable") == 2
    assert as_frame(run("transform", "m.npz", "survey.csv", "--hard"))["group_1"].eq(is_young).mean() > 0.95
    assert as_frame(run("impute", "m.npz", "survey.csv"))["drink"][0] == "cola"
    assert as_frame(run("score", "m.npz", "survey.csv", "--odd", 1))["odd_cells"][3] == "drink = tea"
    assert set(as_frame(run("sample", "m.npz"))["travel"]) == {"bus", "train", "car"}
    found = as_frame(run("associate", "m.npz", "survey.csv", "--with", "ages.csv")).set_index("name")
    assert found.loc["$young$", "high"] < -1 and found.loc["$young$", "q_value"] < 1e-9
    run("show", "m.npz", "survey.csv", "--with", "ages.csv", "-o", "rows.svg")
    assert all(word in (tmp_path / "rows.svg").read_text() for word in ("Group 1: $young$", "drink = cola", "age"))


def test_select_lists_what_the_search_tried(run, folder):
    trials = as_frame(run("select", folder / "patients.csv", "--label", "ward", "--most", 4))
    assert trials.loc[trials["chosen"] == 1, ["causes", "groups"]].to_numpy().tolist() == [[2, 1]]
    assert {0, 4} <= set(trials["causes"]) and trials["groups"].max() >= 4


def test_sample_is_seeded(run, folder):
    first, again, other = (run("sample", folder / "model.npz", "-n", 50, "--seed", seed) for seed in (1, 1, 2))
    assert first.out == again.out != other.out
    assert list(as_frame(first).columns) == SYMPTOMS and len(as_frame(first)) == 50


def test_grey_images_are_thresholded_and_drawn(run, tmp_path):
    np.save(tmp_path / "bars.npy", make_bars(200, "plain", 0)[0].reshape(-1, 5, 5) * np.uint8(255))
    assert (
        "half their range"
        in run("fit", tmp_path / "bars.npy", "-k", 10, "--resamples", 0, "-o", tmp_path / "model.npz").err
    )
    for command in ("show", "sample"):
        run(command, tmp_path / "model.npz", "-o", tmp_path / "picture.png")
        assert 0.05 < np.mean(np.asarray(Image.open(tmp_path / "picture.png").convert("L")) < 50) < 0.9


def test_a_model_from_python_keeps_its_threshold(run, tmp_path):
    counts = make_bars(50, "plain", 0)[0] * 5 + 1
    model = BinaryMaximalCauses(3, threshold=3, random_state=0).fit(counts)
    model.save(tmp_path / "model.npz")
    np.save(tmp_path / "counts.npy", counts)
    scores = as_frame(run("score", tmp_path / "model.npz", tmp_path / "counts.npy"))
    assert_allclose(scores["score"], model.score_samples(counts), rtol=1e-6)


def test_too_many_causes_are_reported(run, tmp_path):
    np.save(tmp_path / "rows.npy", np.tile(np.repeat(np.eye(2), 3, axis=1), (20, 1)))
    assert (
        "dead or duplicate"
        in run("fit", tmp_path / "rows.npy", "-k", 8, "--resamples", 0, "-o", tmp_path / "model.npz").err
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit patients.csv -k 2 -o patients.csv", "also an input"),
        ("fit patients.csv -k 2 -o nowhere/m.npz", "no folder"),
        ("fit patients.csv --label ward -k 0 -o m.npz", "--causes must be at least 1"),
        ("fit patients.csv --label ward -k 30 --candidates 20 -o m.npz", "at most 16"),
        ("select patients.csv --save m.npz -o m.npz", "of its own"),
        ("transform model.npz new.csv -o model.npz", "also an input"),
        ("sample model.npz -o m.png", "not fitted to images"),
        ("show model.npz patients.csv", "Add -o rows.png"),
        ("fit patients.csv --groups many -o m.npz", "--groups must be"),
        ("fit patients.csv --groups 2 --starts 2 -o m.npz", "without --groups"),
        ("rename model.npz cause_7=x -o m.npz", "no cause or group 'cause_7'"),
        ("associate model.npz patients.csv --adjust age", "no covariate 'age'"),
        ("sample model.npz -n 0", "--rows must be at least 1"),
    ],
)
def test_mistakes_get_one_clear_line(run, folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    assert message in run(*arguments.split(), status=1).err
    assert not list(folder.glob("m.*"))
