"""Choosing which pictures to read and which views to keep, when there are more than a model may hold."""

import numpy as np

from sparsight.objects.matcher.features import EDGE_CHANNELS, make_layer, pooled
from sparsight.objects.views import Views

_MOST_PICTURES = 3  # read for each view that a class can keep


def share_out(counts: np.ndarray, total: int) -> np.ndarray:
    """As many for each class as it has, up to a cap that keeps the sum within `total`."""
    caps = np.arange(1, counts.max() + 1)
    sums = np.minimum(counts, caps[:, None]).sum(axis=1)
    return np.minimum(counts, max(int(np.searchsorted(sums, total, side="right")), 1))


def pictures_to_read(classes: np.ndarray, n_views: int) -> np.ndarray:
    """All pictures, or a sample of each class if there are far more than can be kept."""
    rng = np.random.default_rng(0)  # fixed, so that a resumed fit reads the same pictures
    quotas = share_out(np.bincount(classes), _MOST_PICTURES * n_views)
    chosen = [rng.permutation(np.flatnonzero(classes == number))[:quota] for number, quota in enumerate(quotas)]
    return np.sort(np.concatenate(chosen))


def choose_views(views: Views, count: int) -> np.ndarray:
    """About `count` views, shared among the classes: greedily, those that leave no other far from a chosen one."""
    chosen = []
    for number, quota in enumerate(share_out(np.bincount(views.classes), count)):
        own = np.flatnonzero(views.classes == number)
        if quota < len(own):
            own = own[_cover(np.array([_edges(views.pixels[row], views.masks[row]) for row in own]), quota)]
        chosen.append(own)
    return np.concatenate(chosen)


def _edges(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    layer = make_layer(pixels)
    return pooled(layer._replace(gradient=layer.gradient * mask), EDGE_CHANNELS).ravel()


def _cover(looks: np.ndarray, count: int) -> np.ndarray:
    looks = looks / np.maximum(np.linalg.norm(looks, axis=1, keepdims=True), 1e-9)
    likeness, covered = looks @ looks.T, np.full(len(looks), -1, np.float32)
    gains, is_chosen = np.full(len(looks), np.inf), np.zeros(len(looks), bool)
    for _ in range(count):
        previous = -1
        while (best := int(gains.argmax())) != previous:  # gains only fall, so a fresh one that still leads is the best
            gains[best], previous = np.maximum(likeness[best] - covered, 0).sum(), best
        covered = np.maximum(covered, likeness[best])
        gains[best], is_chosen[best] = -1, True
    return np.flatnonzero(is_chosen)
