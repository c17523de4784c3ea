import csv
import json

import numpy as np
import pytest
from scipy import sparse

from sparsight import io
from sparsight.cli.outputs import MODELS, check_output, make_output_folder, say
from sparsight.cli.results import write_results

TABLE = io.Table(np.zeros((3, 1)), row_names=["a,1", "nan", "007"], id_name="who", labels={"score": ["x", "", 'y"']})
BLOCKS = [np.array([[0.25, np.nan], [1, -1e-9]], np.float32), sparse.csr_array([[0.0, 2]])]


def test_csv_has_a_row_for_each_input_row_with_its_id_and_labels(capsys):
    write_results(None, ["score", "p"], iter(BLOCKS), table=TABLE)
    assert capsys.readouterr().out == 'who,score.1,score,p\n"a,1",x,0.25,\nnan,,1,-1e-09\n007,"y""",0,2\n'


def test_json_has_the_same_rows(tmp_path):
    write_results(tmp_path / "out.json", ["s", "p"], BLOCKS, table=TABLE)
    rows = json.loads((tmp_path / "out.json").read_text())
    assert rows[0] == {"who": "a,1", "score": "x", "s": 0.25, "p": None}
    assert [row["who"] for row in rows] == TABLE.row_names


@pytest.mark.parametrize(("as_json", "expected"), [(False, "a\n"), (True, "[]\n")])
def test_no_rows(capsys, as_json, expected):
    write_results(None, ["a"], [[]], as_json=as_json)
    assert capsys.readouterr().out == expected


def test_formulas_stay_text_and_are_read_back_as_they_were(tmp_path):
    names = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "-5", "a=b"]
    write_results(
        path := tmp_path / "out.csv", names, [np.eye(6, dtype=int)], table=io.Table(np.eye(6), row_names=names)
    )
    rows = list(csv.reader(path.read_text().splitlines()))
    assert rows[0][1:] == [row[0] for row in rows[1:]] == ["'=1+1", "'+SUM(A1)", "'-2+3", "'@cmd", "-5", "a=b"]
    table = io.read_table(path)
    assert table.column_names == table.row_names == names


def test_an_error_on_the_way_leaves_the_old_results(tmp_path):
    def blocks():
        yield [[1]]
        raise ValueError("late")

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(ValueError, match="late"):
        write_results(path, ["a"], blocks())
    assert path.read_text() == "old"


def test_csv_is_not_written_under_another_formats_name(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv, \.tsv, \.json"):
        write_results(tmp_path / "out.xlsx", ["a"], [])


def test_an_output_that_is_an_input_is_refused_under_any_name(tmp_path):
    (folder := tmp_path / "shards").mkdir()
    np.save(shard := folder / "a.npy", np.eye(2))
    (tmp_path / "hard").hardlink_to(shard)
    for output, source in [(shard, shard), (folder / ".." / "hard", shard), (shard, folder)]:
        with pytest.raises(ValueError, match="also an input"):
            check_output(output, source)
    (results := folder / "results.csv").write_text("from the last run")
    check_output(results, folder)


def test_a_model_is_not_written_among_shards_where_it_would_spoil_the_folder(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2))
    with pytest.raises(ValueError, match="taken for a shard"):
        check_output(tmp_path / "model.npz", tmp_path, formats=MODELS)


def test_an_output_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for output, message in [
        (tmp_path, "is a folder"),
        (tmp_path / "no" / "a", "no folder"),
        (tmp_path / "file" / "a", "no folder"),
    ]:
        with pytest.raises(ValueError, match=message):
            check_output(output)
    with pytest.raises(ValueError, match="is a file"):
        make_output_folder(tmp_path / "file")


def test_messages_are_one_line_without_terminal_codes(capsys):
    say("two\nlines \x1b[2J")
    assert capsys.readouterr().err == "two lines ?[2J\n"
