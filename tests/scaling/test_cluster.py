import os
import pickle
import signal
import socket

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import sparsight
from sparsight import BinaryMaximalCauses, CauseModel, SparseDictionary
from sparsight._core.compute import cluster
from sparsight.causes import select_causes
from sparsight.cli.main import main
from sparsight.io import Shards

MODELS = {
    "causes": BinaryMaximalCauses(10, batch_size=6000, max_iter=3, repair=False, random_state=0),
    "dictionary": SparseDictionary(12, n_nonzero=2, batch_size=6000, max_iter=3, random_state=0),
}


def dense(values):
    return values.toarray() if sparse.issparse(values) else values


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.fixture(params=["array", "dask", "shards"])
def source(request, rows, shards):
    return {"array": rows, "dask": da.from_array(rows, (1700, 13)), "shards": Shards(shards)}[request.param]


@pytest.mark.parametrize("kind", MODELS)
def test_the_cluster_gives_the_local_results(client, kind, source, rows, tmp_path):
    local, before = clone(MODELS[kind]).fit(rows), tasks_run(client)
    remote = clone(clone(MODELS[kind]).set_params(client=client)).fit(source)
    assert tasks_run(client) >= before + 12
    assert np.array_equal(remote.components_, local.components_)
    assert np.array_equal(dense(remote.transform(source)), dense(local.transform(rows)))
    assert remote.score(source) == local.score(rows)
    remote.save(tmp_path / "model.npz")
    assert sparsight.load(tmp_path / "model.npz").client is None


def test_a_killed_worker_changes_nothing(client, source, rows, monkeypatch):
    client.wait_for_workers(2, timeout=60)
    gather, steps = client.gather, []

    def kill_during_the_third_step(futures):
        steps.append(1)
        if len(steps) == 3:
            busiest = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
            os.kill(client.run(os.getpid, workers=[busiest])[busiest], signal.SIGKILL)
        return gather(futures)

    monkeypatch.setattr(client, "gather", kill_during_the_third_step)
    remote = clone(MODELS["causes"]).set_params(client=client).fit(source)
    assert len(steps) >= 6
    assert np.array_equal(remote.components_, clone(MODELS["causes"]).fit(rows).components_)


def test_restarts_and_selection_run_on_the_workers(client, rows):
    client.wait_for_workers(2, timeout=60)
    model, before = BinaryMaximalCauses(4, n_init=2, random_state=0), tasks_run(client)
    on_cluster = clone(model).set_params(client=client)
    assert np.array_equal(on_cluster.fit(rows[:300]).components_, model.fit(rows[:300]).components_)
    chosen = [select_causes(rows[:300], one, counts=[2, 4], n_restarts=2) for one in (on_cluster, model)]
    assert chosen[0].scores.equals(chosen[1].scores)
    assert tasks_run(client) >= before + 8


def test_weights_and_bad_values_reach_the_workers(client, rows, shards):
    weights, remote = np.arange(len(rows)) % 3, clone(MODELS["causes"]).set_params(client=client)
    local = clone(MODELS["causes"]).fit(rows, sample_weight=weights)
    for source in (Shards(shards), da.from_array(rows, (5000, -1))):
        assert np.array_equal(remote.fit(source, sample_weight=weights).components_, local.components_)
    with pytest.raises(ValueError, match=r"(?i)column"):
        remote.transform(da.from_array(2 * rows))


def test_a_dask_array_needs_no_client(rows):
    fitted = clone(MODELS["dictionary"]).fit(da.from_array(rows, (5000, -1)))
    assert np.array_equal(fitted.components_, clone(MODELS["dictionary"]).fit(rows).components_)


@pytest.mark.parametrize("command", [["causes", "fit", "-k", "5"], ["dictionary", "learn", "-k", "5"]])
def test_the_command_line_takes_a_scheduler(client, command, shards, tmp_path):
    before, arguments = tasks_run(client), [*command, str(shards), "--batch-size", "6000", "--passes", "1", "-o"]
    assert main([*arguments, str(tmp_path / "far.npz"), "--scheduler", client.scheduler.address]) == 0
    assert tasks_run(client) > before
    assert main([*arguments, str(tmp_path / "near.npz")]) == 0
    assert np.array_equal(*(sparsight.load(tmp_path / name).components_ for name in ("far.npz", "near.npz")))


def test_an_unreachable_scheduler_is_named(rows, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:  # bound, so that it is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"Cannot reach a Dask scheduler at {address}"):
            BinaryMaximalCauses(client=address).fit(rows)


def test_a_model_with_a_client_can_be_pickled_and_leaves_the_client_behind(client, rows):
    rows = rows[:200]
    model = BinaryMaximalCauses(3, max_iter=2, random_state=0, client=client).fit(rows)
    twin = pickle.loads(pickle.dumps(model))
    assert (twin.client, model.client) == (None, client)
    np.testing.assert_array_equal(twin.transform(rows), model.transform(rows))


def test_groups_and_their_bootstrap_are_the_same_from_shards_and_on_a_cluster(client, rows, shards):
    def fit(data, client):
        model = CauseModel(3, 2, "or", max_iter=2, random_state=0, client=client)
        return model.fit(data).bootstrap(data, n_resamples=2)

    here, there = fit(rows, None), fit(Shards(shards), client)
    np.testing.assert_array_equal(there.components_, here.components_)
    np.testing.assert_array_equal(there.components_interval_, here.components_interval_)
    np.testing.assert_array_equal(there.predict_proba(Shards(shards)), here.predict_proba(rows))
