"""The papers' experiments. Each writes figures into a folder, and returns rows of (measure, published value, ours)."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from sparsight.reproduce import causes, front_end, recognition, top_down
from sparsight.reproduce.causes import Rows
from sparsight.reproduce.study import Study

__all__ = ["Study", "experiments"]


def experiments(study: Study) -> dict[str, Callable[[Path], Rows]]:
    """Every experiment by name. Those on the network share what `study` has trained."""
    on_objects = (
        front_end.coding,
        recognition.overcompleteness,  # early, because it trains the shared network beside two others
        recognition.recognition,
        top_down.reconstruction,
        top_down.imagination,
        top_down.segmentation,
        recognition.settings,
    )
    return {
        **{
            run.__name__: partial(run, n_jobs=study.n_jobs) for run in (causes.bars, causes.mnist, causes.superposition)
        },
        "activation": front_end.activation,
        **{run.__name__: partial(run, study=study) for run in on_objects},
    }
