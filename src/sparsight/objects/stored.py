"""Checking an object model that comes from a file, before any kernel indexes into it."""

import numpy as np

from sparsight._core.checks import require, require_array
from sparsight.coding import SparseDictionary
from sparsight.network import DynamicNetwork
from sparsight.objects.align import N_POINTS
from sparsight.objects.edges import CHANNELS, FRAME, GRID
from sparsight.objects.hypotheses import USUAL
from sparsight.objects.pictures import MAX_LEVEL, MAX_PIXELS, level_side
from sparsight.objects.search import Searcher
from sparsight.objects.shortlist import LENGTH


def check_model(searcher: Searcher, classes: np.ndarray, image_shape: np.ndarray, background: np.ndarray) -> None:
    dictionary, network, views, templates = searcher.dictionary, searcher.network, searcher.views, searcher.templates
    require(isinstance(dictionary, SparseDictionary) and isinstance(network, DynamicNetwork), "a part is missing")
    require_array(dictionary.components_, "the dictionary", (None, CHANNELS), np.float32)
    require(len(network.layer_sizes_) == 4 and network.norms is None, "the network is of another kind")
    require(network.layer_sizes_[0] == GRID * GRID * len(dictionary.components_), "layer 1 does not match the codes")
    require_array(classes, "classes_", network.classes_.shape, np.generic)
    count = network.layer_sizes_[1]
    frames = (count, FRAME, FRAME)
    channels = (3,) if np.ndim(views.pixels) == 4 else ()
    require_array(searcher.filters.integers, "the filters", (count, LENGTH), np.int16)
    require(0 < searcher.filters.scale < 1e6, "the filters' scale is impossible")
    require_array(views.pixels, "the views", frames + channels, np.uint8)
    require_array(views.masks, "the masks", frames, np.bool_)
    require(views.masks.any(axis=(1, 2)).all(), "a mask is empty")
    require_array(views.classes, "the views' classes", (count,), np.int64, 0, len(classes) - 1)
    require(len(np.unique(views.classes)) == len(classes), "a class has no view")
    require_array(
        views.homes, "the views' places", (count, 3), np.float64, -level_side(MAX_LEVEL), level_side(MAX_LEVEL)
    )
    require_array(views.homes[:, 0], "the zoom levels", (count,), np.float64, 0, MAX_LEVEL)
    require_array(templates.greys, "the grey views", frames, np.uint8)
    require_array(templates.regions, "the regions", frames, np.uint8)
    require_array(templates.hues, "the colours", (count if channels else 0, GRID, GRID, 3), np.float32, -2, 2)
    require_array(templates.points, "the edge points", (count, 6, N_POINTS), np.float32, -FRAME, FRAME)
    require_array(templates.areas, "the areas", (count,), np.int64, 1)
    require_array(searcher.calibration.cues, "the cue weights", USUAL.cues.shape, np.float64)
    require_array(searcher.calibration.signs, "the sign weights", USUAL.signs.shape, np.float64)
    require_array(image_shape, "image_shape_", (2,), np.float64, 1, MAX_PIXELS)
    require_array(background, "background_", (1, 1, *channels), np.float32, 0, 1)
