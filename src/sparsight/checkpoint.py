"""Checkpoints that let a killed fit resume and end with the same model."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib

from sparsight.archive import read_archive, write_archive
from sparsight.safe_write import PathLike

SECONDS_BETWEEN_WRITES = 10.0


class Checkpoint:
    """A training loop's state in a file. With `path=None` nothing is read or written.

    `identity` is everything that the result depends on: the settings, and the data or a sample of it.
    """

    def __init__(self, path: PathLike | None, *identity: Any) -> None:
        self.path = None if path is None else Path(path)
        self.identity = None if path is None else joblib.hash(identity, coerce_mmap=True)
        self.written_at = time.monotonic()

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
        """Remove the file, now that the fit is complete."""
        if self.path is not None:
            self.path.unlink(missing_ok=True)
