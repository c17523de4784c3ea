import pandas as pd

from sparsight.cli.main import main
from tests.io.test_surveys import MIXED


def test_the_command_shows_the_plan_and_writes_what_was_read(tmp_path, capsys):
    MIXED.to_csv(tmp_path / "survey.csv", sep=";")
    assert main(["table", str(tmp_path / "survey.csv"), "--exclude", "seen", "-o", str(tmp_path / "read.csv")]) == 0
    printed = capsys.readouterr().out
    assert "ordered   keen: Strongly disagree < Disagree" in printed and "left out  remarks: free text" in printed
    written = pd.read_csv(tmp_path / "read.csv", index_col=0)
    pd.testing.assert_frame_equal(written, MIXED[["weight", *MIXED.columns[:8]]])
