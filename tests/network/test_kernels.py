"""The kernels against their dense twin and against finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsight.network import dynamics, wiring
from sparsight.network.backpropagation import WEIGHT_LIMIT, Rule
from sparsight.network.dynamics import Channel
from sparsight.network.kernels import ABOVE, BELOW, LATERAL
from tests.network import naive

N_STEPS = 6


def random_network(sizes, top_r, gain_control, rng):
    weights = rng.normal(0.3, 0.6, wiring.count_weights(sizes)).astype(np.float32)
    net = wiring.lay_out(weights, sizes, top_r, wiring.usual_gains(len(sizes), gain_control is True))
    if gain_control == "shared":
        net.shared[1:-1] = 2.5
    for layer in range(1, len(sizes)):
        lateral = wiring.matrix(net, layer, LATERAL)
        lateral[:] = rng.uniform(-0.4, -0.2, lateral.shape) * (1 - np.eye(len(lateral)))
    return net


def random_inputs(net, rng, n_patterns=1):
    """Channels into the first, a random and the last layer, and the same as dense arrays for X and for V."""
    layers, channels = naive.layers_of(net), []
    dense = np.zeros((2, n_patterns, N_STEPS, net.starts[-1]))
    for layer in (0, rng.integers(len(layers)), len(layers) - 1):
        shape = n_patterns, net.starts[layer + 1] - net.starts[layer]
        rows = rng.uniform(0.5, 1, shape) * (rng.random(shape) < 4 / shape[1])
        shares = rng.random((2, N_STEPS)) * (rng.random((2, N_STEPS)) < 0.6)
        channels.append(Channel(layer, rows, *shares))
        dense[..., layers[layer]] += shares[:, None, :, None] * rows[:, None]
    return channels, *dense


@given(
    st.lists(st.integers(1, 40), min_size=2, max_size=6),
    st.sampled_from([False, True, "shared"]),
    st.integers(0, 2**31),
)
def test_the_dynamics_match_a_dense_twin(sizes, gain_control, seed):
    rng = np.random.default_rng(seed)
    net = random_network(sizes, rng.integers(1, 12, len(sizes)), gain_control, rng)
    net.strengths[:] *= rng.choice([1, 1, 1.5], net.strengths.shape)
    channels, to_state, to_drive = random_inputs(net, rng, n_patterns=3)
    drives, states = (np.concatenate(layers, axis=2) for layers in dynamics.run(net, channels, N_STEPS))
    for pattern in range(3):
        twin = naive.run(net, to_state[pattern], to_drive[pattern])
        np.testing.assert_allclose(drives[pattern], twin.drive, atol=1e-3)
        np.testing.assert_allclose(states[pattern], twin.state, atol=1e-3)


@pytest.mark.parametrize("on_drive", [False, True], ids=["activation", "preactivation"])
@pytest.mark.parametrize("gain_control", [False, True, "shared"])
@pytest.mark.parametrize("sizes", [(12, 8), (14, 10, 9, 8), (150, 90, 9, 10, 8)], ids=["two", "four", "five-wide"])
def test_a_step_follows_the_gradient(sizes, gain_control, on_drive):
    rng = np.random.default_rng(1)
    net = random_network(sizes, [4] * len(sizes), gain_control, rng)
    net.gain[:, 1] += 1.3  # so that every link carries something
    channels, (to_state,), (to_drive,) = random_inputs(net, rng)
    first, last = (rng.permutation(size)[None] < 3 for size in (sizes[0], sizes[-1]))
    target = np.concatenate([first[0], np.zeros(sum(sizes[1:-1])), last[0]])
    error_weights = np.zeros((N_STEPS, len(sizes)))
    error_weights[2:, 0], error_weights[3:, -1] = 0.3, 1
    rate = 5e-4
    rule = Rule(error_weights, np.full((len(sizes), 3), rate), on_drive, 0.05, -4.0)
    before, base = naive.whole_matrix(net), naive.run(net, to_state, to_drive)

    dynamics.learn(net, rule, channels, first, last, pace=1)

    gradient = (before - naive.whole_matrix(net)) / rate
    for link, block in naive.blocks_of(net).items():
        assert np.abs(gradient[block]).max() > 0.01, link
        for direction in (
            gradient[block] / np.linalg.norm(gradient[block]),
            rng.normal(size=gradient[block].shape) / 9,
        ):
            nudge = np.zeros_like(before)
            nudge[block] = 1e-5 * direction
            np.fill_diagonal(nudge, 0)
            up, down = (naive.cost(before + sign * nudge, net, rule, base, to_drive, target) for sign in (1, -1))
            assert np.vdot(gradient, nudge) / 1e-5 == pytest.approx((up - down) / 2e-5, rel=5e-3, abs=5e-3), link


@given(st.lists(st.sampled_from([0, 0.5, 1, 1, 3, 1e6, 1e-30]), min_size=2, max_size=40), st.integers(1, 12))
def test_of_units_that_tie_the_first_are_kept(drives, most):
    drives, sizes = np.array(drives) + (np.array(drives) >= 0.5), (len(drives), 2)
    net = wiring.lay_out(np.zeros(wiring.count_weights(sizes), np.float32), sizes, (most, 1), np.zeros((2, 2)))
    states = dynamics.run(net, [Channel(0, drives[None], to_drive=1.0)], 1)[1][0][0, 0]
    assert set(np.flatnonzero(states)) == {
        unit for unit in np.argsort(-drives, kind="stable")[:most] if drives[unit] > 1
    }


def test_huge_steps_leave_the_weights_in_range_and_the_laterals_inhibitory():
    rng, sizes = np.random.default_rng(0), (150, 20, 10)
    net = random_network(sizes, [4, 4, 4], True, rng)
    rule = Rule(np.tile([1.0, 0, 1], (N_STEPS, 1)), np.full((3, 3), 50.0), True, 0.0, 0.0)
    first, last = rng.random((20, 150)) < 0.02, rng.random((20, 10)) < 0.3
    dynamics.learn(net, rule, random_inputs(net, rng, 20)[0], first, last, pace=1)
    assert np.abs(net.weights).max() == WEIGHT_LIMIT
    for layer in (1, 2):
        lateral = wiring.matrix(net, layer, LATERAL)
        assert lateral.max() == 0 and not lateral.diagonal().any()


def test_normalising_sets_incoming_norms_except_for_the_first_layer():
    net = random_network((60, 30, 20), [4, 4, 4], False, np.random.default_rng(0))
    wiring.matrix(net, 1, BELOW)[0] *= 100
    norms = (0, 0, 12), (5, 2, 3), (4, 1, 0)
    wiring.normalise(net, norms)
    for layer, link in wiring.links(3):
        lengths = np.linalg.norm(wiring.matrix(net, layer, link), axis=1 if (layer, link) == (0, ABOVE) else 0)
        np.testing.assert_allclose(lengths, norms[layer][link], rtol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(wiring.matrix(net, 1, BELOW), axis=1), 5 * np.sqrt(30 / 60), rtol=0.15)
