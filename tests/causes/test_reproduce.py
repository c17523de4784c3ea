from sparsight.reproduce import causes


def test_the_bars_experiment_reports_both_methods(tmp_path, monkeypatch):
    monkeypatch.setitem(causes.PUBLISHED, "max_iter", 3)
    rows = causes.bars(tmp_path, n_runs=1)
    assert [ours for measure, _, ours in rows if "defaults" in measure] == ["1 of 1 runs (100% of the bars)"] * 3
    assert len(rows) == 6 and (tmp_path / "causes-bars.png").exists()


def test_the_digit_experiments_learn_and_favour_the_maximum(tmp_path, real_data):
    # The paper's update has no smoothing, so it overfits a few hundred digits.
    ours = {measure: value for measure, _, value in causes.mnist(tmp_path, n_digits=1000, n_iterations=5)}
    assert float(ours["After 5 iterations: test nats"]) > float(ours["After the first iteration: test nats"])
    *_, by_max, by_sum = (row[2] for row in causes.superposition(tmp_path, n_digits=200))
    assert float(by_max) < float(by_sum) and len(list(tmp_path.glob("*.png"))) == 2
