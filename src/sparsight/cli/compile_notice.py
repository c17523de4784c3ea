"""Says why a first run pauses."""

from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from sparsight.cli.outputs import say


class _Notice(event.Listener):
    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            say("Compiling for this processor. This happens only once; 'sparsight compile' does it all ahead of time.")

    def on_end(self, _: event.Event) -> None:
        pass


def announce_compilation() -> AbstractContextManager[Any]:
    """Inside the block, print a notice when a kernel is first compiled rather than loaded from the cache."""
    return event.install_listener("numba:compile", _Notice())
