import re

import sparsight
from sparsight.cli.main import main
from sparsight.io import read_image


def test_the_demo_prints_held_out_figures_and_draws_everything(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sparsight.cli.demo._VIEWS", 30)
    assert main(["demo", "-o", str(tmp_path), "--jobs", "1"]) == 0
    printed = capsys.readouterr().out
    assert "found 10 of 10" in printed
    assert float(re.search(r"whole, 60 held-out views: ([\d.]+)%", printed)[1]) > 95
    pictures = list(tmp_path.glob("*.png"))
    assert len(pictures) == 4 and all(read_image(path).std() > 0.1 for path in pictures)
    assert len(sparsight.load(tmp_path / "network.npz").classes_) == 10
