"""Where a job runs: on this machine's cores, or on a cluster."""

from typing import Any

from sparsight._core.compute.rows import is_dask
from sparsight._core.compute.runner import Runner


def runner_for(data: object, n_jobs: int | None, client: Any = None) -> Runner:
    """A runner on a cluster if there is a client or `data` is a Dask array, and otherwise on this machine's cores."""
    if client is None and not is_dask(data):
        return Runner(n_jobs)
    from sparsight._core.compute.cluster import dask_runner  # Dask is an extra

    return dask_runner(data, n_jobs, client)
