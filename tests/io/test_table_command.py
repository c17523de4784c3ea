import pandas as pd

from sparsight.cli.table import table
from sparsight.io import TableOptions
from tests.io.test_surveys import MIXED


def test_the_command_shows_the_plan_and_writes_what_was_read(tmp_path, capsys):
    MIXED.to_csv(tmp_path / "survey.csv", sep=";")
    table(tmp_path / "survey.csv", output=tmp_path / "read.csv", reading=TableOptions(exclude="seen"))
    printed = capsys.readouterr().out
    assert "ordered   keen: Strongly disagree < Disagree" in printed and "left out  remarks: free text" in printed
    written = pd.read_csv(tmp_path / "read.csv", index_col=0)
    pd.testing.assert_frame_equal(written, MIXED[["weight", *MIXED.columns[:8]]])
