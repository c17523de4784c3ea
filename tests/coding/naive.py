"""Slow, obvious twins of the kernels, and problems with known answers."""

import numpy as np


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def planted(n_features, n_atoms, n_signals, counts, seed):
    """Random atoms, and float32 sums of counts[0] to counts[1] of them with coefficients of at least 0.1."""
    random = np.random.default_rng(seed)
    atoms, codes = unit(random.normal(size=(n_atoms, n_features))), random.normal(size=(n_signals, n_atoms))
    used = random.random(codes.shape).argsort(axis=1) < random.integers(counts[0], counts[1] + 1, (n_signals, 1))
    return atoms, (used * (codes + 0.1 * np.sign(codes)) @ atoms).astype(np.float32)


def atoms_found(truth, learned):
    return int((np.abs(truth @ learned.T).max(axis=1) > 0.99).sum())


def least_squares(signal, dictionary, support):
    code = np.zeros(len(dictionary))
    code[support] = np.linalg.lstsq(dictionary[support].T, signal, rcond=None)[0]
    return code, np.sum((signal - code @ dictionary) ** 2)


def forward_selection(signal, dictionary, n_nonzero=None, penalty=0.0, max_error=0.0, positive=False):
    """Try every atom, refit, and keep the best. If values end up negative, ban their atoms and go on."""
    observed = ~np.isnan(signal)
    signal, dictionary, max_error = signal[observed], dictionary[:, observed], max_error * observed.mean()
    most, support, banned = min(n_nonzero or len(dictionary), *dictionary.shape), [], set()
    while True:
        code, error = least_squares(signal, dictionary, support)
        best = None
        if len(support) < most and error > max_error:
            best_error = error - max(2 * penalty, 1e-20)
            for atom in sorted(set(range(len(dictionary))) - set(support) - banned):
                trial, trial_error = least_squares(signal, dictionary, [*support, atom])
                if trial_error < best_error and (trial[atom] > 0 or not positive):
                    best, best_error = atom, trial_error
        if best is not None:
            support.append(best)
        elif positive and (code < 0).any():
            banned |= set(np.flatnonzero(code < 0))
            support = [atom for atom in support if atom not in banned]
        else:
            return code


def focuss_step(y, A, x, p, lambda_max, positive):
    """The papers' iteration, with the atoms as the columns of A."""
    W = np.diag(np.abs(x) ** (2 - p))
    lam = lambda_max * (1 - min(1, np.linalg.norm(y - A @ x) / np.linalg.norm(y)))
    x = W @ A.T @ np.linalg.solve(A @ W @ A.T + (lam + 1e-10) * np.eye(len(y)), y)
    return np.maximum(x, 0) if positive else x


def focuss(y, A, p, lambda_max, positive, n_steps=15):
    observed = ~np.isnan(y)
    y, A = y[observed], A[observed]
    x = np.linalg.pinv(A) @ y
    for _ in range(n_steps):
        x = focuss_step(y, A, x, p, lambda_max, positive)
    return x


def cndl(signals, A, r, lambda_max, gamma, positive, n_epochs):
    """FOCUSS-CNDL with all signals in one block."""
    codes = signals @ np.linalg.pinv(A).T
    for _ in range(n_epochs):
        codes = np.array([focuss_step(y, A, x, 1, lambda_max, positive) for y, x in zip(signals, codes, strict=True)])
        top = codes * (np.abs(codes) >= np.sort(np.abs(codes), axis=1)[:, [-r]])
        delta = (A @ top.T @ top - signals.T @ top) / len(signals)
        A = A - gamma * (delta - np.trace(A.T @ delta) * A)
        A = A / np.linalg.norm(A, axis=0) / np.sqrt(A.shape[1])
    return A


def nearest_patches(guide, corner, grouping, known=True):
    """The places of the patch at `corner` and of its nearest neighbours in the window, over the `known` pixels."""
    n_places = np.subtract(guide.shape[:-1], grouping.sides) + 1
    first = np.clip(corner - np.floor_divide(grouping.window, 2), 0, n_places - grouping.window)
    own, *places = (
        tuple(map(slice, start, start + grouping.sides))
        for start in (corner, *(first + step for step in np.ndindex(grouping.window)))
    )
    return sorted(places, key=lambda place: np.sum((guide[place] - guide[own]) ** 2 * known))[: grouping.size]


def filter_in_groups(noisy, estimate, guide, variance, grouping, corners):
    sums, weights = np.zeros(noisy.shape), np.zeros(noisy.shape)
    for corner in corners:
        places = nearest_patches(guide, corner, grouping)
        for channel in range(noisy.shape[-1]):
            Y, X = (
                np.array([data[place][..., channel].ravel() for place in places], float) for data in (noisy, estimate)
            )
            X, ridge = X - X.mean(axis=0), X.shape[1] * variance[channel]
            mixing = np.linalg.solve(X @ X.T + ridge * np.eye(len(X)), X @ X.T)
            filtered = Y.mean(axis=0) + mixing @ (Y - Y.mean(axis=0))
            for place, patch, weight in zip(places, filtered, 1 / (mixing.diagonal() + 1 / len(X)), strict=True):
                sums[place][..., channel] += weight * patch.reshape(grouping.sides)
                weights[place][..., channel] += weight
    return sums / weights


def predict_from_groups(estimate, gaps, grouping, corners, stiffness):
    """For one channel."""
    sums, weights = np.zeros(estimate.shape), np.zeros(estimate.shape)
    for corner in corners:
        known = ~gaps[tuple(map(slice, corner, corner + grouping.sides))]
        if known.any() and not known.all():
            own, *others = nearest_patches(estimate, corner, grouping, known)
            differences = np.array([estimate[place] - estimate[own] for place in others], float)
            differences = np.array([difference - difference[known].mean() for difference in differences])
            gram = differences[:, known] @ differences[:, known].T
            shares = np.linalg.inv(gram + stiffness * gram.trace() / grouping.size * np.eye(len(gram))).sum(axis=0)
            sums[own] += known.mean() ** 2 * (estimate[own] + np.tensordot(shares / shares.sum(), differences, 1))
            weights[own] += known.mean() ** 2
    with np.errstate(invalid="ignore"):
        return sums / weights
