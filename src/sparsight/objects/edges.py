"""Early vision: normalised gradients, and their pooled descriptors, which the dictionary codes."""

import math

import numpy as np

from sparsight._core.compute.compilation import helper, kernel

FRAME = 64  # the side of a stored view
CELL = 4  # the side of a cell of layer 1, and of a block of the top-down check
GRID = FRAME // CELL
CHANNELS = 4  # the gradient n = (a, b), and a² − b² and 2ab, which ignore its sign
FAINT = 0.02  # the gradient that counts as half an edge, in a clean picture of full contrast
_POOL = np.exp(-0.5 * ((np.arange(8) - 3.5) / 1.6) ** 2)
_POOL = (_POOL / _POOL.sum()).astype(np.float32)


@helper
def find_edges(grey: np.ndarray, faint: float, edges: np.ndarray) -> None:
    """Write n = g / √(|g|² + faint²) to edges[:2] and |g| to edges[2], leaving the outermost pixels as they are."""
    side, middle, floor = np.float32(0.06), np.float32(0.38), np.float32(faint * faint)
    width = grey.shape[1] - 2
    for y in range(1, grey.shape[0] - 1):
        up, here, down = grey[y - 1], grey[y], grey[y + 1]
        across, along, size = edges[0, y, 1:], edges[1, y, 1:], edges[2, y, 1:]
        for x in range(width):
            across[x] = middle * (here[x + 2] - here[x]) + side * (up[x + 2] - up[x] + down[x + 2] - down[x])
        for x in range(width):
            along[x] = middle * (down[x + 1] - up[x + 1]) + side * (down[x] - up[x] + down[x + 2] - up[x + 2])
        for x in range(width):
            squared = across[x] * across[x] + along[x] * along[x]
            shrink = np.float32(1) / np.sqrt(squared + floor)
            across[x] *= shrink
            along[x] *= shrink
            size[x] = np.sqrt(squared)


@kernel
def measure(grey: np.ndarray, edges: np.ndarray, surprise: np.ndarray) -> tuple[float, float]:
    """Fill `edges`, and `surprise` with −log of the grey levels' density. Returns the noise level and `faint`."""
    height, width = grey.shape
    bins = len(surprise)
    counts, roughness = np.zeros(bins), np.zeros(256)
    darkest, brightest, n_rough = 1.0, 0.0, 0
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            counts[min(int(grey[y, x] * bins), bins - 1)] += 1
            darkest, brightest = min(darkest, grey[y, x]), max(brightest, grey[y, x])
            # The second difference in both directions cancels shading and straight edges, and has 6 times the noise.
            rough = abs(
                4 * grey[y, x]
                - 2 * (grey[y - 1, x] + grey[y + 1, x] + grey[y, x - 1] + grey[y, x + 1])
                + (grey[y - 1, x - 1] + grey[y - 1, x + 1] + grey[y + 1, x - 1] + grey[y + 1, x + 1])
            )
            if rough > 1e-4:  # painted-over and clipped parts say nothing about the sensor
                roughness[min(int(rough * 512), 255)] += 1
                n_rough += 1
    quartile, below = 0, roughness[0]
    while below < n_rough / 4:
        quartile += 1
        below += roughness[quartile]
    noise = quartile / 512 / (6 * 0.319)
    for level in range(bins):
        near = counts[max(level - 1, 0)] + 2 * counts[level] + counts[min(level + 1, bins - 1)]
        surprise[level] = -math.log(0.1 + 0.9 * bins * near / (4 * grey.size))
    faint = math.hypot(FAINT * min(max((brightest - darkest) / 0.8, 0.15), 1.0), 0.8 * noise)
    find_edges(grey, faint, edges)
    return noise, faint


@kernel
def pool(edges: np.ndarray, descriptors: np.ndarray) -> None:
    """Average the channels around each cell of a (rows, columns, channels) grid that is centred on the picture."""
    height, width = edges.shape[1:]
    rows, columns = descriptors.shape[:2]
    top, left = (height - rows * CELL) // 2 - 2, (width - columns * CELL) // 2 - 2
    strip = np.empty((CHANNELS, width), np.float32)
    for row in range(rows):
        strip.fill(0)
        for y in range(max(top + row * CELL, 0), min(top + row * CELL + 8, height)):
            weight, across, along = _POOL[y - top - row * CELL], edges[0, y], edges[1, y]
            for x in range(width):
                strip[0, x] += weight * across[x]
                strip[1, x] += weight * along[x]
            for x in range(width):
                strip[2, x] += weight * (across[x] * across[x] - along[x] * along[x])
                strip[3, x] += (weight + weight) * across[x] * along[x]
        for column in range(columns):
            for channel in range(CHANNELS):
                total = np.float32(0)
                for x in range(max(left + column * CELL, 0), min(left + column * CELL + 8, width)):
                    total += _POOL[x - left - column * CELL] * strip[channel, x]
                descriptors[row, column, channel] = total


@kernel
def double(edges: np.ndarray, field: np.ndarray) -> None:
    """Interpolate n to half-pixel steps: pixel (y, x) lands at field[2y, 2x], and the field's border stays zero."""
    half = np.float32(0.5)
    for y in range(edges.shape[1] - 1):
        for part in range(2):
            here, below = edges[part, y], edges[part, y + 1]
            for x in range(edges.shape[2] - 1):
                between = half * (here[x] + here[x + 1])
                field[2 * y, 2 * x, part] = here[x]
                field[2 * y, 2 * x + 1, part] = between
                field[2 * y + 1, 2 * x, part] = half * (here[x] + below[x])
                field[2 * y + 1, 2 * x + 1, part] = half * (between + half * (below[x] + below[x + 1]))


def describe(edges: np.ndarray) -> np.ndarray:
    """The pooled descriptors of a picture's edges, with an even number of cells each way."""
    rows, columns = (2 * -(-side // (2 * CELL)) for side in edges.shape[1:])
    descriptors = np.empty((rows, columns, CHANNELS), np.float32)
    pool(edges, descriptors)
    return descriptors


def draw_descriptors(descriptors: np.ndarray) -> np.ndarray:
    """(n, GRID, GRID, CHANNELS) descriptors as pictures of the frame: a stroke along each cell's edge."""
    offsets = np.arange(CELL, dtype=np.float32) - np.float32((CELL - 1) / 2)
    cells = descriptors[:, :, None, :, None]  # (n, row, pixel's row in it, column, pixel's column in it, channels)
    normal, strength = np.arctan2(cells[..., 3], cells[..., 2]) / 2, np.hypot(cells[..., 2], cells[..., 3])
    distance = offsets * np.cos(normal) + offsets[:, None, None] * np.sin(normal)
    return (1.2 * strength * np.exp(-0.7 * distance**2)).clip(0, 1).astype(np.float32).reshape(-1, FRAME, FRAME)
