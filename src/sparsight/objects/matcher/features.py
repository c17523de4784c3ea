"""What the matcher measures in a picture: grey levels, colours apart from shading, and edges apart from contrast."""

from collections.abc import Callable
from typing import NamedTuple, cast

import cv2
import numpy as np

from sparsight._core.compute.compilation import helper, kernel

# In kernels, a constant of any other type would widen a vectorised loop to doubles.
f32 = cast(Callable[[object], float], np.float32)

GRADIENT_UNIT = 64  # the stored integer for a gradient that counts as half an edge
CHROMA_UNIT = 127  # the stored integer for a colour difference of 1
GREY_BINS, CHROMA_BINS = 32, 16
CELL = 4  # the side of the cells over which features are pooled
EDGE_CHANNELS = 4  # of a cell: the edge n = (a, b), then a² − b² and 2ab, which ignore its sign
CHANNELS = 7  # those, |n|² and two colour differences

# An edge is judged against the brightness around it (Weber's law), so that it counts as much in shadow as in light.
_WEBER_FRACTION = 0.03
_AROUND = np.ones((5, 5), np.uint8)  # the brightest pixel there counts; a mean would shift edges to their dark side
_DARKEST_SHARE, _BRIGHTEST_SHARE = 0.08, 0.7  # of the picture's range: the brightness is held between them
_LEAST_RANGE = 30.0  # grey levels
_NOISE_MARGIN = 0.8
_COLOUR_EDGE_WEIGHT = 0.9
_DARK_COLOUR = 30.0  # grey levels; the colours of darker pixels are mostly noise, and are damped
_SIDE_TAP, _MIDDLE_TAP = 0.06, 0.38  # of the derivative filter
_SAMPLES = 8192  # pixels from which a picture's range, noise and histograms are taken
_QUARTILE_OF_ROUGHNESS = 6 * 0.319  # for white noise of deviation 1
_POOL = np.exp(-0.5 * ((np.arange(2 * CELL) - CELL + 0.5) / 1.6) ** 2)
_POOL = (_POOL / _POOL.sum()).astype(np.float32)


class FeatureLayer(NamedTuple):
    """A picture at one scale, as the kernels read it."""

    grey: np.ndarray  # (h, w) uint8
    gradient: np.ndarray  # (2, h, w) int16: x and y, in `GRADIENT_UNIT`s
    chroma: np.ndarray  # (2, h, w) int8: R − Y and B − Y as shares of the brightness; (2, 0, 0) if there is no colour
    grey_surprise: np.ndarray  # −log density of each grey level in this picture
    chroma_surprise: np.ndarray  # the same for each colour
    noise: float  # its standard deviation, where white is 1


def make_layer(pixels: np.ndarray, noise: float = -1.0) -> FeatureLayer:
    """Measure uint8 pixels, (h, w) or (h, w, 3). The noise is estimated unless it is given."""
    height, width = pixels.shape[:2]
    planes = np.empty((pixels.ndim * 2 - 3, height, width), np.uint8)  # grey, and in colour R − Y and B − Y
    chroma = np.empty((2, height, width) if pixels.ndim == 3 else (2, 0, 0), np.int8)
    if pixels.ndim == 3:
        _split_colours(
            np.require(pixels, requirements=["C", "W"]).reshape(-1), planes.reshape(3, -1), chroma.reshape(2, -1)
        )
    else:
        planes[0] = pixels
    grey_surprise, chroma_surprise = np.zeros(GREY_BINS, np.float32), np.zeros((CHROMA_BINS, CHROMA_BINS), np.float32)
    darkest, brightest, estimate = _survey(planes[0], chroma, grey_surprise, chroma_surprise)
    noise = estimate / 255 if noise < 0 else noise
    gradient = np.zeros((2, height, width), np.int16)
    around = cv2.dilate(planes[0], _AROUND)
    _find_gradients(planes, around, darkest, max(brightest - darkest, _LEAST_RANGE), 255 * noise, gradient)
    return FeatureLayer(planes[0], gradient, chroma, grey_surprise, chroma_surprise, noise)


def pooled(layer: FeatureLayer, channels: int, margin: int = 0) -> np.ndarray:
    """(rows, columns, channels) means around each cell, with `margin` empty cells on every side."""
    rows, columns = (side // CELL + 2 * margin for side in layer.grey.shape)
    cells = np.zeros((rows, columns, channels), np.float32)
    _pool(layer.gradient, layer.chroma, margin, cells)
    return cells


def edge_energy(layer: FeatureLayer) -> np.ndarray:
    """|n|² at each pixel, from 0 to 1."""
    across, down = np.square(layer.gradient, dtype=np.float32)
    return 1 - GRADIENT_UNIT**2 / (across + down + GRADIENT_UNIT**2)


@helper
def to_edge(across: float, down: float) -> float:
    """The factor that takes a stored gradient g to its edge n = g / √(|g|² + 1), whose length is below 1."""
    return f32(1) / np.sqrt(across * across + down * down + f32(GRADIENT_UNIT**2))


@helper
def chroma_bin(value: int) -> np.uint8:
    return np.uint8(value + 128 + 128 // CHROMA_BINS) // np.uint8(256 // CHROMA_BINS)


@kernel
def _split_colours(rgb: np.ndarray, planes: np.ndarray, chroma: np.ndarray) -> None:
    grey, reds, blues, red_shares, blue_shares = planes[0], planes[1], planes[2], chroma[0], chroma[1]
    for at in range(len(grey)):
        red, green, blue = f32(rgb[3 * at]), f32(rgb[3 * at + 1]), f32(rgb[3 * at + 2])
        luma = f32(0.299) * red + f32(0.587) * green + f32(0.114) * blue
        grey[at] = np.int32(luma + f32(0.5))
        reds[at], blues[at] = (
            np.int32(f32(0.5) * (red - luma) + f32(128)),
            np.int32(f32(0.5) * (blue - luma) + f32(128)),
        )
        share = f32(CHROMA_UNIT) / (max(red, green, blue) + f32(_DARK_COLOUR))
        red_shares[at], blue_shares[at] = np.int32(share * (red - luma)), np.int32(share * (blue - luma))


@kernel
def _survey(
    grey: np.ndarray, chroma: np.ndarray, grey_surprise: np.ndarray, chroma_surprise: np.ndarray
) -> tuple[float, float, float]:
    """Fill the two tables, which start at zero. Returns the darkest and brightest levels, and the noise in levels."""
    height, width = grey.shape
    step = 1 + int(np.sqrt(height * width / _SAMPLES))
    counts, roughness = np.zeros(GREY_BINS), np.zeros(256)
    darkest, brightest, n_rough, n_samples = 255.0, 0.0, 0, 1
    for y in range(1, height - 1, step):
        for x in range(1, width - 1, step):
            level = float(grey[y, x])
            counts[grey[y, x] * GREY_BINS // 256] += 1
            darkest, brightest, n_samples = min(darkest, level), max(brightest, level), n_samples + 1
            if chroma.size:
                chroma_surprise[chroma_bin(chroma[0, y, x]), chroma_bin(chroma[1, y, x])] += 1
            # The second difference in both directions cancels shading and straight edges, and leaves the noise.
            sides = float(grey[y - 1, x]) + grey[y + 1, x] + grey[y, x - 1] + grey[y, x + 1]
            corners = float(grey[y - 1, x - 1]) + grey[y - 1, x + 1] + grey[y + 1, x - 1] + grey[y + 1, x + 1]
            rough = int(abs(4 * level - 2 * sides + corners))
            if rough > 0:  # painted-over and clipped parts say nothing about the sensor
                roughness[min(rough, 255)] += 1
                n_rough += 1
    quartile, below = 0, 0.0
    while below < n_rough / 4 and n_rough > n_samples / 4:
        quartile += 1
        below += roughness[quartile]
    for at in range(GREY_BINS):
        near = counts[max(at - 1, 0)] + 2 * counts[at] + counts[min(at + 1, GREY_BINS - 1)]
        grey_surprise[at] = -np.log(0.1 + 0.9 * GREY_BINS * near / (4 * n_samples))
    for red in range(CHROMA_BINS):
        for blue in range(CHROMA_BINS):
            chroma_surprise[red, blue] = -np.log(0.2 + chroma_surprise[red, blue] * CHROMA_BINS**2 / (4 * n_samples))
    return darkest, brightest, quartile / _QUARTILE_OF_ROUGHNESS


@helper
def _differentiate(plane: np.ndarray, y: int, across: np.ndarray, down: np.ndarray) -> None:
    up, here, below, side, middle = plane[y - 1], plane[y], plane[y + 1], f32(_SIDE_TAP), f32(_MIDDLE_TAP)
    for x in range(len(across)):
        outer = f32(up[x + 2]) - f32(up[x]) + f32(below[x + 2]) - f32(below[x])
        across[x] = middle * (f32(here[x + 2]) - f32(here[x])) + side * outer
    for x in range(len(across)):
        outer = f32(below[x]) - f32(up[x]) + f32(below[x + 2]) - f32(up[x + 2])
        down[x] = middle * (f32(below[x + 1]) - f32(up[x + 1])) + side * outer


@kernel
def _find_gradients(
    planes: np.ndarray, around: np.ndarray, darkest: float, extent: float, noise: float, gradient: np.ndarray
) -> None:
    """The grey gradient, to which an edge of colour adds its strength but not its sign. The outermost pixels stay 0."""
    height, width = planes.shape[1:]
    work = np.empty((4, max(width - 2, 0)), np.float32)
    across, down, colour_across, colour_down = work[0], work[1], work[2], work[3]
    black, most = f32(darkest - _DARKEST_SHARE * extent), f32(_BRIGHTEST_SHARE * extent)
    floor = f32((_NOISE_MARGIN * noise) ** 2 + 0.1)
    for y in range(1, height - 1):
        _differentiate(planes[0], y, across, down)
        for plane in range(1, len(planes)):
            _differentiate(planes[plane], y, colour_across, colour_down)
            for x in range(width - 2):
                along = across[x] * colour_across[x] + down[x] * colour_down[x]
                weight = f32(_COLOUR_EDGE_WEIGHT) if along >= 0 else f32(-_COLOUR_EDGE_WEIGHT)
                across[x] += weight * colour_across[x]
                down[x] += weight * colour_down[x]
        brightest, out_across, out_down = around[y, 1:], gradient[0, y, 1:], gradient[1, y, 1:]
        for x in range(width - 2):
            faint = f32(_WEBER_FRACTION) * min(max(f32(brightest[x]) - black, f32(0)), most)
            unit = f32(GRADIENT_UNIT) / np.sqrt(faint * faint + floor)
            across[x] = min(max(unit * across[x], f32(-30000)), f32(30000))
            down[x] = min(max(unit * down[x], f32(-30000)), f32(30000))
        for x in range(width - 2):
            out_across[x], out_down[x] = np.int32(across[x]), np.int32(down[x])


@kernel
def _pool(gradient: np.ndarray, chroma: np.ndarray, margin: int, cells: np.ndarray) -> None:
    height, width = gradient.shape[1:]
    rows, columns, channels = cells.shape[0] - 2 * margin, cells.shape[1] - 2 * margin, cells.shape[2]
    lead = CELL // 2
    # Each row of pixels falls in the windows of two rows of cells, so two strips are summed at a time.
    line, strips = np.zeros((CHANNELS, width), np.float32), np.zeros((2, CHANNELS, width + 2 * CELL), np.float32)
    for y in range((rows + 1) * CELL - lead):
        row, tap = (y + lead) // CELL, (y + lead) % CELL
        if y < height:
            across, down, a, b = gradient[0, y], gradient[1, y], line[0], line[1]
            for x in range(width):
                factor = to_edge(f32(across[x]), f32(down[x]))
                a[x], b[x] = factor * f32(across[x]), factor * f32(down[x])
            straight, slanted, energy = line[2], line[3], line[4]
            for x in range(width):
                straight[x], slanted[x] = a[x] * a[x] - b[x] * b[x], f32(2) * a[x] * b[x]
            for x in range(width):
                energy[x] = a[x] * a[x] + b[x] * b[x]
            for part in range(2 if chroma.size else 0):
                source, target = chroma[part, y], line[CHANNELS - 2 + part]
                for x in range(width):
                    target[x] = f32(source[x]) * f32(1 / CHROMA_UNIT)
            for older in range(2):
                weight = _POOL[tap + older * CELL]
                for channel in range(channels):
                    values, sums = line[channel], strips[(row + older) % 2, channel, lead:]
                    for x in range(width):
                        sums[x] += weight * values[x]
        if tap == CELL - 1:
            for channel in range(channels):
                sums = strips[(row + 1) % 2, channel]
                for column in range(columns if row > 0 else 0):
                    total = f32(0)
                    for offset in range(2 * CELL):
                        total += _POOL[offset] * sums[np.uint64(column * CELL + offset)]
                    cells[margin + row - 1, margin + column, channel] = total
                sums.fill(0)
