"""Slow, obvious twins of the kernels. They enumerate states and score each on every column."""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax

from sparsight import BinaryMaximalCauses, CauseModel
from sparsight.causes.mixture import Mixture
from sparsight.causes.truncated.tables import Parameters


def random_parameters(rng, n_causes, n_columns, density=0.5):
    background = rng.uniform(0.01, 0.2, n_columns)
    raised = rng.uniform(0.25, 0.95, (n_causes, n_columns))
    components = np.where(rng.random(raised.shape) < density, raised, background)
    return Parameters(components, rng.uniform(0.05, 0.5, n_causes), background)


def random_rows(rng, parameters, n_rows, missing=0.0):
    states = rng.random((n_rows, len(parameters.priors))) < parameters.priors
    rows = (rng.random((n_rows, len(parameters.background))) < cell_chances(parameters, states)).astype(float)
    rows[rng.random(rows.shape) < missing] = np.nan
    return rows


def model_with(parameters, **settings):
    model = BinaryMaximalCauses(len(parameters.priors), **settings)
    model.components_, model.priors_, model.background_ = parameters
    model.n_features_in_ = len(parameters.background)
    return model


def all_states(n_causes):
    return np.array(list(itertools.product([0, 1], repeat=n_causes)))


def cell_chances(parameters, states):
    return np.maximum((states[:, :, None] * parameters.components).max(axis=1), parameters.background)


def log_joint(parameters, row, states):
    chances = cell_chances(parameters, states)
    likelihood = np.nansum(row * np.log(chances) + (1 - row) * np.log(1 - chances), axis=1)
    return likelihood + states @ np.log(parameters.priors) + (1 - states) @ np.log(1 - parameters.priors)


def posterior(parameters, row, states):
    """The log of the summed joint, and each state's share of it."""
    joint = log_joint(parameters, row, states)
    return logsumexp(joint), np.exp(joint - logsumexp(joint))


def choose_states(parameters, row, n_candidates, climb):
    """The states that are summed, and those that differ from the one found in a cause that is no candidate."""
    n_causes = len(parameters.priors)
    flips, state = np.eye(n_causes, dtype=int), np.zeros(n_causes, int)
    doubt = np.full(n_causes, -np.inf)

    def gains(start, relative_to):
        return log_joint(parameters, row, start ^ flips) - log_joint(parameters, row, relative_to[None])

    def add_while_gaining():
        while (adding := np.where(state, -np.inf, gains(state, state))).max() > 0.01:
            state[adding.argmax()] = 1

    if climb and n_candidates < n_causes:
        add_while_gaining()
        for cause in range(n_causes):
            if state[cause]:
                swaps = np.where(state, -np.inf, gains(state ^ flips[cause], state))
                doubt = np.maximum(doubt, swaps)
                doubt[cause] = max(swaps.max(), gains(state, state)[cause])
                if doubt[cause] > 0.01:
                    state[cause] = 0
                    add_while_gaining()
    order = np.argsort(-np.maximum(doubt, gains(state, state)), kind="stable")
    candidates, others = order[:n_candidates], order[n_candidates:]
    inside = np.tile(state, (2 ** len(candidates), 1))
    inside[:, candidates] = all_states(len(candidates))
    return inside, state ^ flips[others]


def credit(parameters, states, shares, rho):
    """The paper's ⟨C_dh⟩ · W_dh (1 − W_dh), with the background as a last cause that is always on."""
    weights = np.vstack([parameters.components, parameters.background])
    on = np.column_stack([states, np.ones(len(states))])[:, :, None]
    top = cell_chances(parameters, states)[:, None, :]
    if np.isinf(rho):
        return np.tensordot(shares, on * (weights == top), 1)
    c = on / (top - top**2) * (np.minimum(weights / top, 1)) ** (rho - 1)
    return np.tensordot(shares, c, 1) * weights * (1 - weights)


def predict_cell(parameters, row, column):
    hidden = row.copy()
    hidden[column] = np.nan
    states = all_states(len(parameters.priors))
    return posterior(parameters, hidden, states)[1] @ cell_chances(parameters, states)[:, column]


def random_mixture(rng, n_causes, n_groups, n_columns, rule):
    components = rng.uniform(0.1, 0.9, (n_causes, n_columns)) * (rng.random((n_causes, n_columns)) < 0.4)
    prevalences, backgrounds = (
        rng.uniform(0.05, 0.5, (n_groups, n_causes)),
        rng.uniform(0.02, 0.4, (n_groups, n_columns)),
    )
    return Mixture(components, prevalences, backgrounds, rng.dirichlet(np.full(n_groups, 5.0)), rule)


def cause_model_with(mixture, **settings):
    model = CauseModel(**settings)
    model.components_, model.prevalences_, model.backgrounds_, model.group_shares_, model.rule_ = mixture
    model.n_features_in_, model.levels_, model.absent_columns_, model.n_ones_ = (
        mixture.n_columns,
        [],
        np.empty(0, int),
        5.0,
    )
    return model


def mixture_states(mixture):
    """Every group and state, with its log prior and its cells' chances."""
    states = np.tile(all_states(mixture.n_causes), (mixture.n_groups, 1))
    groups = np.repeat(np.arange(mixture.n_groups), 2**mixture.n_causes)
    on, backgrounds = states[:, :, None] * mixture.components, mixture.backgrounds[groups]
    if mixture.rule == "max":
        chances = np.maximum(on.max(axis=1, initial=0), backgrounds)
    else:
        chances = 1 - (1 - backgrounds) * (1 - on).prod(axis=1)
    prevalences = mixture.prevalences[groups]
    priors = mixture.shares[groups] * np.where(states, prevalences, 1 - prevalences).prod(axis=1)
    return groups, states, np.log(priors), chances


def mixture_posterior(mixture, rows):
    """Each row's log probability, and each state's share of it."""
    *_, priors, chances = mixture_states(mixture)
    joint = (rows == 1) @ np.log(chances.T) + (rows == 0) @ np.log1p(-chances.T) + priors
    return logsumexp(joint, axis=1), softmax(joint, axis=1)


def mixture_credit(mixture, rows):
    """Hits and trials, for the causes and then the groups, with 0 for the weights that are 0."""
    groups, states, _, chances = mixture_states(mixture)
    shares = mixture_posterior(mixture, rows)[1]
    present = np.hstack([states, np.eye(mixture.n_groups)[groups]])[:, :, None]
    weights = np.vstack([mixture.components, mixture.backgrounds])
    if mixture.rule == "max" and mixture.n_causes:
        hits = trials = present * (weights == chances[:, None])
    else:
        hits, trials = present * weights / chances[:, None], present * (weights > 0)
    return np.einsum("ns,sud,nd->ud", shares, hits, rows == 1), np.einsum(
        "ns,sud,nd->ud", shares, trials, ~np.isnan(rows)
    )
