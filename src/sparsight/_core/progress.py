"""Progress bars on standard error, shown only inside `show_progress()`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Result = TypeVar("Result")
_bars: ContextVar["Progress | None"] = ContextVar("bars", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a bar for each long job that this thread starts inside the block.

    The bars go to standard error, and only if that is a terminal.

    Examples
    --------
    >>> import sparsight
    >>> rows, _ = sparsight.datasets.make_bars(100, random_state=0)
    >>> with sparsight.show_progress():
    ...     model = sparsight.BinaryMaximalCauses(4).fit(rows)
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bars = Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    token = _bars.set(bars)
    try:
        yield
    finally:
        _bars.reset(token)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Announce a job of `total` units (None: unknown). Call the result with the units that each step finished."""
    bars = _bars.get()
    if bars is None:
        yield lambda _: None
        return
    job = bars.add_task(description, total=total)
    bars.start()
    try:
        yield lambda units: bars.advance(job, units)
    finally:
        bars.remove_task(job)
        if not bars.tasks:  # leave the terminal free for the command's results
            bars.stop()


@contextmanager
def track(description: str, results: Iterable[Result], total: float) -> Iterator[Iterator[Result]]:
    """About `total` results, under a bar that each one moves on."""

    def counted() -> Iterator[Result]:
        for result in results:
            advance(1)
            yield result

    with task(description, total) as advance:
        yield counted()


def collect(description: str, results: Iterable[Result], total: float) -> list[Result]:
    """`track`, into a list."""
    with track(description, results, total) as tracked:
        return list(tracked)
