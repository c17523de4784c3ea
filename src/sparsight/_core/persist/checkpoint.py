"""Checkpoints that let a killed fit resume and end with the same model."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

import joblib

from sparsight._core.compute.rows import RowSource
from sparsight._core.compute.runner import Runner
from sparsight._core.persist.archive import read_archive, write_archive
from sparsight._core.persist.safe_write import PathLike

SECONDS_BETWEEN_WRITES = 10.0
_CELLS_PER_HASH = 1 << 22
_finished: ContextVar[list[Path] | None] = ContextVar("finished", default=None)


@contextmanager
def keeping_checkpoints() -> Iterator[None]:
    """Keep the checkpoints of fits that finish inside the block until the outermost such block ends without an error.

    So a block that fits and then saves loses no work if the saving fails.
    """
    if _finished.get() is not None:
        yield
        return
    paths: list[Path] = []
    token = _finished.set(paths)
    try:
        yield
    finally:
        _finished.reset(token)
    for path in paths:
        path.unlink(missing_ok=True)


class Checkpoint:
    """A training loop's state in a file. With `path=None` nothing is read or written.

    `identity` and `rows` are everything that the result depends on. Every row is hashed, through the runner, but only
    once there is a file to read or write, so a short fit pays nothing for it.
    """

    def __init__(self, path: PathLike | None, *identity: Any, rows: tuple[Runner, RowSource] | None = None) -> None:
        self.path = None if path is None else Path(path)
        self.settings_hash = None if path is None else _hash(identity)
        self.rows = rows
        self.written_at = time.monotonic()

    @cached_property
    def identity(self) -> str | None:
        if self.rows is None:
            return self.settings_hash
        runner, source = self.rows
        return _hash([self.settings_hash, *runner.each(_hash, source, max(1, _CELLS_PER_HASH // source.shape[1]))])

    def restore(self) -> dict[str, Any] | None:
        """The state that this same fit left behind, if any. Another fit's checkpoint is ignored and later replaced."""
        if self.path is None or not self.path.exists():
            return None
        try:
            content = read_archive(self.path)
            if content.get("format") != "sparsight checkpoint":
                raise ValueError("it holds other data")
        except ValueError as error:
            raise ValueError(f"{self.path} is not a checkpoint: {error}. Move it or choose another path.") from error
        return content["state"] if content["identity"] == self.identity else None

    def offer(self, state: Callable[[], dict[str, Any]]) -> None:
        """Write `state()` if the last write is long enough ago. Call it wherever the loop could resume."""
        if self.path is not None and time.monotonic() - self.written_at >= SECONDS_BETWEEN_WRITES:
            write_archive(self.path, {"format": "sparsight checkpoint", "identity": self.identity, "state": state()})
            self.written_at = time.monotonic()

    def finish(self) -> None:
        """Have the file removed, now that the fit is complete. See `keeping_checkpoints`."""
        with keeping_checkpoints():
            if self.path is not None and (finished := _finished.get()) is not None:
                finished.append(self.path)


def _hash(value: Any) -> str:
    if hasattr(value, "indptr"):  # SciPy caches flags on a matrix, which would change its hash
        value = value.shape, value.indptr.astype("i8"), value.indices.astype("i8"), value.data
    return str(joblib.hash(value, hash_name="sha1", coerce_mmap=True))
