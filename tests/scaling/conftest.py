import numpy as np
import pytest
from distributed import Client, LocalCluster

from sparsight.datasets import make_bars


@pytest.fixture(scope="module")
def client():
    """A scheduler and two worker processes on loopback."""
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def rows():
    return make_bars(12_000, "noisy", random_state=0)[0].astype(np.uint8)


@pytest.fixture(scope="session")
def shards(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    for index, part in enumerate(np.array_split(rows, 7)):
        np.save(folder / f"part{index}.npy", part)
    return folder
