"""Proposing views for a straightened patch: every view's matched filter, at a few shifts."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsight.objects.matcher import filters, poses
from sparsight.objects.matcher.features import CELL, EDGE_CHANNELS, FeatureLayer, pooled
from sparsight.objects.matcher.poses import Candidates
from sparsight.objects.matcher.verify import Templates
from sparsight.objects.pictures import FRAME

_GRID = FRAME // CELL
_JITTER = 0.06
_RIDGE = 0.1
_VIEWS_AT_ONCE = 128
_SAMPLED_VIEWS = 256
_COST_OF_SHIFT = 0.04  # the share of a response that is lost for each cell from the centre


class Shortlist:
    def __init__(self, templates: Templates) -> None:
        weights, means = filters.pooling(FRAME, 0, _JITTER), np.zeros(EDGE_CHANNELS, np.float32)
        chunks = (slice(start, start + _VIEWS_AT_ONCE) for start in range(0, len(templates.greys), _VIEWS_AT_ONCE))
        grids = np.concatenate(
            [filters.grids_of(filters.feature_maps(templates, rows, means), weights) for rows in chunks]
        )
        samples = grids[:: 1 + len(grids) // _SAMPLED_VIEWS].reshape(-1, _GRID, _GRID, EDGE_CHANNELS)
        factor = filters.whitener(samples, _GRID, _RIDGE)
        self.filters = filters.as_filters(filters.whitened(grids, factor), factor).T.copy()

    def propose(self, layer: FeatureLayer, reach: int) -> tuple[Candidates, np.ndarray]:
        """Every view at its best shift, up to `reach` cells from the layer's centre, and its response there."""
        cells = pooled(layer, EDGE_CHANNELS)
        first = (len(cells) - _GRID) // 2 - reach
        near = cells[first : len(cells) - first, first : len(cells) - first]
        windows = sliding_window_view(near, (_GRID, _GRID, EDGE_CHANNELS)).reshape(-1, len(self.filters))
        down, right = np.array(np.divmod(np.arange(len(windows)), 2 * reach + 1)) - reach
        responses = (windows @ self.filters).T * (1 - _COST_OF_SHIFT * np.hypot(down, right)).astype(np.float32)
        best, middle = responses.argmax(axis=1), (len(layer.grey) - 1) / 2
        placed, views = poses.similarities(middle + CELL * right, middle + CELL * down), np.arange(len(best))
        return Candidates(views, placed[best]), responses[views, best]
