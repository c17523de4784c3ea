"""Running the engine's network. Every inference is the same run, with different inputs."""

from typing import Any, NamedTuple

import numpy as np

from sparsight.network import dynamics
from sparsight.network.dynamics import Channel
from sparsight.network.kernels import Wiring
from sparsight.network.object_codes import class_evidence
from sparsight.objects.recurrent.circuit import N_STEPS, TYPICAL_MATCH

PICTURE_SCHEDULE = (1.0,) * (N_STEPS - 1)  # at the last step, layer 1 shows feedback alone
_SILENCE = -20 * TYPICAL_MATCH
_FIRST_VERDICT = 3  # the step at which a picture reaches layer 4


class Given(NamedTuple):
    """A run's inputs, each with a row for each pattern."""

    picture: Any = None  # layer 1's code
    expected: np.ndarray | None = None  # class numbers, whose object codes are held on in layer 4
    noise: np.ndarray | None = None  # added to the drives of layer 2
    silenced: np.ndarray | None = None  # true for the units of layer 2 that take no part


class Settled(NamedTuple):
    edges: np.ndarray  # layer 1 at the last step
    views: np.ndarray  # layer 2 at the last step
    evidence: np.ndarray  # for each class, its object code's drive; the mean over the steps shows how close a call was


def channels(given: Given, codes: np.ndarray) -> list[Channel]:
    inputs, steps = [], np.arange(N_STEPS)
    if given.picture is not None:
        inputs.append(Channel(0, given.picture, to_state=(*PICTURE_SCHEDULE, 0.0)))
    if given.noise is not None:
        # It starts when the expectation arrives, and it ends early, so that the network holds the last view by itself.
        inputs.append(Channel(1, given.noise, to_drive=(steps >= 2) & (steps < N_STEPS - 1)))
    if given.silenced is not None:
        inputs.append(Channel(1, given.silenced, to_drive=_SILENCE * (steps >= 1)))
    if given.expected is not None:
        inputs.append(Channel(3, codes[given.expected].astype(np.float32), to_state=1.0))
    return inputs


def settle(net: Wiring, codes: np.ndarray, given: Given) -> Settled:
    drives, states = dynamics.run(net, channels(given, codes), N_STEPS, last_steps=N_STEPS - _FIRST_VERDICT)
    return Settled(states[0][:, -1].copy(), states[1][:, -1].copy(), class_evidence(codes, drives[3].mean(axis=1)))
