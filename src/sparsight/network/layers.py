"""A network's settings, and the layers that they describe."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from sparsight._core.base import SavedModel
from sparsight._core.checks import require
from sparsight._core.compute.runner import Runner
from sparsight._core.parameters import (
    ARRAY,
    BOOLEAN,
    COUNT,
    JOBS,
    NONE,
    PATH,
    SEED,
    Constraints,
    one_of,
    real,
    whole,
)
from sparsight._core.persist.safe_write import PathLike
from sparsight.network import dynamics, wiring
from sparsight.network.dynamics import Channel
from sparsight.network.kernels import LEVEL, Wiring
from sparsight.network.object_codes import class_evidence

MAX_STEPS = 1000
_CHUNK_ROWS = 256


class Layers(SavedModel):
    """The part of `DynamicNetwork` that its training reads. The parameters are described there."""

    _constraints: ClassVar[Constraints] = {
        "hidden_sizes": ARRAY,
        "code_size": whole(2),
        "code_active": COUNT,
        "code_overlap": BOOLEAN,
        "n_active": ARRAY | NONE,
        "n_steps": whole(2, MAX_STEPS) | NONE,
        "input_schedule": ARRAY | NONE,
        "code_schedule": ARRAY | NONE,
        "cost": one_of("activation", "preactivation"),
        "sparsity_weight": real(0),
        "sparsity_target": real(),
        "norms": ARRAY | NONE,
        "learning_rate": real(0, closed="neither") | NONE,
        "n_patterns": COUNT | NONE,
        "dropout": real(0, 1, closed="left"),
        "expectation_share": real(0, 1, closed="left"),
        "feedback": BOOLEAN,
        "laterals": BOOLEAN,
        "checkpoint": PATH | NONE,
        "random_state": SEED,
        "n_jobs": JOBS,
    }

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (512, 512),
        *,
        code_size: int = 256,
        code_active: int = 10,
        code_overlap: bool = False,
        n_active: Sequence[int] | None = None,
        n_steps: int | None = None,
        input_schedule: Sequence[float] | None = None,
        code_schedule: Sequence[float] | None = None,
        cost: str = "activation",
        sparsity_weight: float = 0.0,
        sparsity_target: float = -4.0,
        norms: Sequence[Sequence[float]] | None = None,
        learning_rate: float | None = None,
        n_patterns: int | None = None,
        dropout: float = 0.3,
        expectation_share: float = 0.2,
        feedback: bool = True,
        laterals: bool = True,
        checkpoint: PathLike | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.hidden_sizes = hidden_sizes
        self.code_size = code_size
        self.code_active = code_active
        self.code_overlap = code_overlap
        self.n_active = n_active
        self.n_steps = n_steps
        self.input_schedule = input_schedule
        self.code_schedule = code_schedule
        self.cost = cost
        self.sparsity_weight = sparsity_weight
        self.sparsity_target = sparsity_target
        self.norms = norms
        self.learning_rate = learning_rate
        self.n_patterns = n_patterns
        self.dropout = dropout
        self.expectation_share = expectation_share
        self.feedback = feedback
        self.laterals = laterals
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _n_steps(self) -> int:
        """Like the other sizes, a change of `hidden_sizes` takes effect only at the next fit."""
        n_layers = len(self.layer_sizes_) if hasattr(self, "layer_sizes_") else len(self.hidden_sizes) + 2
        return int(self.n_steps or n_layers + 2)

    def _wiring(self) -> Wiring:
        sizes = self.layer_sizes_.tolist()
        if hasattr(self, "gains_"):
            gains = self.gains_
        else:  # a format-1 file holds only how far it differs from the usual
            gains = wiring.usual_gains(len(sizes), self.norms is None)
            gains[:, LEVEL] += getattr(self, "lifts_", 0)
        shared = getattr(self, "shared_", 0.0)
        return wiring.lay_out(self.weights_, sizes, self.n_active_, gains, self.feedback, self.laterals, shared)

    def _input_channel(self, codes: Any, n_steps: int) -> Channel:
        step = np.arange(n_steps)
        if self.input_schedule is None:  # as a drive, the input can be overruled by feedback
            return Channel(0, codes, to_state=step == 0, to_drive=2.0 * (step > 0))
        return Channel(0, codes, to_state=scheduled(self.input_schedule, n_steps))

    def _evidence(self, codes: Any) -> np.ndarray:
        net = self._wiring()

        def settle(block: Any) -> np.ndarray:
            channel = self._input_channel(block, self._n_steps)
            drives, _ = dynamics.run(net, [channel], self._n_steps, len(net.top_r) - 1, last_steps=1)
            return class_evidence(self.codes_, drives[0][:, 0])

        with Runner(self.n_jobs) as runner:
            return np.concatenate(list(runner.each(settle, codes, _CHUNK_ROWS)))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require(np.ndim(self.hidden_sizes) == 1, f"hidden_sizes must be a list of sizes, not {self.hidden_sizes}.")
        n_layers = len(self.hidden_sizes) + 2
        n_steps = self.n_steps or n_layers + 2
        require(n_steps <= MAX_STEPS, f"{n_layers:,} layers need more than the limit of {MAX_STEPS:,} steps.")
        for name, length in (("hidden_sizes", n_layers - 2), ("n_active", n_layers)):
            if (counts := getattr(self, name)) is not None:
                whole = np.shape(counts) == (length,) and all(isinstance(n, int | np.integer) and n > 0 for n in counts)
                require(whole, f"{name} must be {length} positive whole numbers, not {counts}.")
        if self.norms is not None:
            fits = np.shape(self.norms) == (n_layers, 3) and _are_amounts(self.norms)
            require(fits, f"norms must give 3 numbers, 0 or more, for each of the {n_layers} layers.")
        for name in ("input_schedule", "code_schedule"):
            if (schedule := getattr(self, name)) is not None:
                require(
                    np.ndim(schedule) == 1 and _are_amounts(schedule) and 0 < len(schedule) < n_steps,
                    f"{name} must be 1 to {n_steps - 1} numbers, 0 or more: it ends before the last step.",
                )
        require(n_steps >= n_layers, f"An input needs n_steps ≥ {n_layers} to reach the last layer.")


def scheduled(schedule: Sequence[float], n_steps: int) -> np.ndarray:
    """An input's strength at each step: the schedule, and then nothing."""
    return np.append(schedule, np.zeros(n_steps))[:n_steps]


def _are_amounts(values: Any) -> bool:
    values = np.asarray(values)
    return values.dtype.kind in "biuf" and bool(np.isfinite(values).all() and (values >= 0).all())
