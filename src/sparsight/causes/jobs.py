"""Running whole fits side by side."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from sparsight._core.compute.runner import Result, Runner
from sparsight._core.progress import collect, task


class _JobRunner(Runner):
    """Runs a job's own blocks in turn. Ctrl-C reaches only the main thread, so it checks between them for a flag."""

    def __init__(self) -> None:
        super().__init__(n_jobs=1)
        self.is_cancelled = False

    def map(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        for item in items:
            if self.is_cancelled:
                raise CancelledError
            yield work(item)


def run_jobs(runner: Runner, job: Callable[[Runner, Any], Result], items: Sequence[Any], label: str) -> list[Result]:
    """`job(runner, item)` for each item, with one worker each. A single job gets all the workers."""
    if len(items) == 1:
        with task(label):
            return [job(runner, items[0])]
    inner = _JobRunner()
    try:
        return collect(label, runner.spread(partial(job, inner), items), len(items))
    finally:
        inner.is_cancelled = True
