"""The kernels that find like patches and combine them.

Arrays here are flat boxes of float32, one channel after another. A patch is a `start`, to which `offsets` are added.
A group is held as a matrix with a row for each pixel and a column for each patch; the number of columns is a whole
number of vectors.
"""

from typing import Any

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight._core.compute.vectors import (
    Pointer,
    address,
    advance,
    aligned,
    filled,
    like,
    load,
    multiply_add,
    store,
    total,
    where_greater,
)

LANES = 16
_BISECTIONS = 24
_STABILITY = 1e-6  # of a Gram matrix's trace: the least ridge with which float32 can still invert it

# Where to look: the guide, its number of channels and their length; infinity where no patch may start, else 0;
# and the starts of the runs of `LANES` candidates that make up a window, counted from the window's first.
Search = tuple[Pointer, int, int, Pointer, Pointer, int]


@helper
def _measure(search: Search, offsets: Pointer, n_used: int, start: int, window: int, distances: Pointer) -> None:
    """The squared distances over `offsets` from the patch at `start` to all candidates of the window."""
    guide, n_channels, length, barred, runs, n_runs = search
    for run in range(0, n_runs, 4):  # four sums at a time hide the additions' latency; the last may be repeated
        at0, at1 = window + runs[run], window + runs[min(run + 1, n_runs - 1)]
        at2, at3 = window + runs[min(run + 2, n_runs - 1)], window + runs[min(run + 3, n_runs - 1)]
        sum0, sum1, sum2, sum3 = load(barred, at0), load(barred, at1), load(barred, at2), load(barred, at3)
        for channel in range(n_channels):
            for pixel in range(n_used):
                values = advance(guide, channel * length + offsets[pixel])
                own = filled(guide, -values[start])
                gap0, gap1 = load(values, at0) + own, load(values, at1) + own
                gap2, gap3 = load(values, at2) + own, load(values, at3) + own
                sum0, sum1 = multiply_add(gap0, gap0, sum0), multiply_add(gap1, gap1, sum1)
                sum2, sum3 = multiply_add(gap2, gap2, sum2), multiply_add(gap3, gap3, sum3)
        store(distances, run * LANES, sum0)
        store(distances, (run + 1) * LANES, sum1)
        store(distances, (run + 2) * LANES, sum2)
        store(distances, (run + 3) * LANES, sum3)


@helper
def _nearest(search: Search, distances: Pointer, start: int, window: int, members: Pointer, size: int) -> None:
    """Fill `members` with the patch at `start` and then the nearest others. Where those run out, it is repeated."""
    runs, n_candidates = search[4], search[5] * LANES
    # Counting is vectorised and sorting is not, so bisect for a limit. Floats above zero are ordered as their bits are.
    low, high = np.int64(0), np.int64(np.float32(np.inf).view(np.int32))
    for _ in range(_BISECTIONS):
        middle = (low + high) >> 1
        trial, counts = np.int32(middle).view(np.float32), filled(distances, 0.0)
        for at in range(0, n_candidates, LANES):
            counts = counts + where_greater(trial, load(distances, at), 1.0, 0.0)
        count = total(counts)
        if count <= size:
            low = middle
        if count >= size:
            high = middle
        if low == high:
            break
    members[0], n_found = start, 1
    # First those below the lower limit, which are too few or just enough; then ties.
    for least, limit in ((np.int32(0), np.int32(low)), (np.int32(low), np.int32(high))):
        floor, ceiling = np.int32(least).view(np.float32), np.int32(limit).view(np.float32)
        for first in range(0, n_candidates if n_found < size else 0, LANES):
            if total(where_greater(ceiling, load(distances, first), 1.0, 0.0)) > 0:
                for lane in range(LANES):
                    members[n_found] = other = window + runs[first // LANES] + lane
                    distance = distances[first + lane]
                    n_found += (distance >= floor) & (distance < ceiling) & (other != start) & (n_found < size)
    for at in range(n_found, size):
        members[at] = start


@helper
def _gather(plane: Pointer, offsets: Pointer, n_pixels: int, members: Pointer, size: int, group: Pointer) -> None:
    for pixel in range(n_pixels):
        values, row = advance(plane, offsets[pixel]), advance(group, pixel * size)
        for at in range(
            0, size, 4
        ):  # unrolled by hand, as the compiler would use gather instructions, which are slower
            row[at], row[at + 1] = values[members[at]], values[members[at + 1]]
            row[at + 2], row[at + 3] = values[members[at + 2]], values[members[at + 3]]


@helper
def _centre(group: Pointer, n_pixels: int, size: int, out: Pointer) -> None:
    """out = the group less its mean patch."""
    for pixel in range(n_pixels):
        sums = filled(group, 0.0)
        for at in range(pixel * size, (pixel + 1) * size, LANES):
            sums = sums + load(group, at)
        minus_mean = -total(sums) / like(group, size)
        for at in range(pixel * size, (pixel + 1) * size, LANES):
            store(out, at, load(group, at) + minus_mean)


@helper
def _add_product(
    left: Pointer, steps: tuple[Any, Any], right: Pointer, n_rows: int, depth: Any, size: int, out: Pointer
) -> None:
    """out += left @ right. `steps` lead to the next row and column of `left`. Rows are taken four at a time."""
    down, across = steps
    for row in range(0, n_rows, 4):
        for column in range(0, size, LANES):
            block = advance(out, row * size + column)
            sum0, sum1, sum2, sum3 = load(block, 0), load(block, size), load(block, 2 * size), load(block, 3 * size)
            for at in range(depth):
                factors, values = advance(left, row * down + at * across), load(right, at * size + column)
                sum0, sum1 = multiply_add(factors[0], values, sum0), multiply_add(factors[down], values, sum1)
                sum2 = multiply_add(factors[2 * down], values, sum2)
                sum3 = multiply_add(factors[3 * down], values, sum3)
            store(block, 0, sum0)
            store(block, size, sum1)
            store(block, 2 * size, sum2)
            store(block, 3 * size, sum3)


@helper
def _invert_gram(group: Pointer, n_pixels: int, size: int, ridge: float, matrix: Pointer, factors: Pointer) -> None:
    """matrix = (groupᵀ group + ridge I)⁻¹, by Gauss-Jordan elimination of four columns at a time."""
    for at in range(0, size * size, LANES):
        store(matrix, at, filled(matrix, 0.0))
    _add_product(group, (np.int64(1), size), group, size, n_pixels, size, matrix)
    trace = 0.0
    for at in range(size):
        trace += matrix[at * (size + 1)]
    for at in range(size):
        matrix[at * (size + 1)] += ridge + _STABILITY * trace
    for first in range(0, size, 4):
        for row in range(size):
            outside = row < first or row >= first + 4
            for at in range(4):
                value = matrix[row * size + first + at]
                factors[4 * row + at] = -value if outside else like(matrix, 0)
                matrix[row * size + first + at] = like(matrix, 0) if outside else value
        for pivot in range(first, first + 4):
            own = advance(matrix, pivot * size)
            inverse, own[pivot] = like(matrix, 1) / own[pivot], 1.0
            for at in range(0, size, LANES):
                store(own, at, load(own, at) * inverse)
            for row in range(first, first + 4):
                if row != pivot:
                    other = advance(matrix, row * size)
                    factor, other[pivot] = -other[pivot], 0.0
                    for at in range(0, size, LANES):
                        store(other, at, multiply_add(factor, load(own, at), load(other, at)))
        _add_product(
            factors, (np.int64(4), np.int64(1)), advance(matrix, first * size), size, np.int64(4), size, matrix
        )


@kernel
def filter_groups(
    guide: np.ndarray,
    barred: np.ndarray,
    runs: np.ndarray,
    starts: np.ndarray,
    windows: np.ndarray,
    offsets: np.ndarray,
    noisy: np.ndarray,
    estimate: np.ndarray,
    ridges: np.ndarray,
    members: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each start, replace its group Y by Y − ρ Y (XᵀX + ρI)⁻¹ and add that up in `sums`, as (value, weight).

    X is the same group in `estimate`. Both lose their mean patch first. ρ is `ridges[start's number, channel]`.
    """
    size, n_pixels, length = len(members) - 1, len(offsets), noisy.shape[1]
    search = address(guide), len(guide), length, address(barred), address(runs), len(runs)
    pixels, chosen, room = address(offsets), address(members), (n_pixels + 4) * size
    group = aligned(address(scratch))
    centred, matrix = advance(group, room), advance(group, 2 * room)
    factors = advance(matrix, size * size)
    distances = advance(factors, 4 * size)
    for number in range(len(starts)):
        _measure(search, pixels, n_pixels, starts[number], windows[number], distances)
        _nearest(search, distances, starts[number], windows[number], chosen, size)
        for channel in range(len(noisy)):
            ridge = ridges[number, channel]
            _gather(advance(address(estimate), channel * length), pixels, n_pixels, chosen, size, group)
            _centre(group, n_pixels, size, centred)
            _invert_gram(centred, n_pixels, size, np.float64(ridge), matrix, factors)
            for at in range(0, size * size, LANES):
                store(matrix, at, load(matrix, at) * -ridge)
            _gather(advance(address(noisy), channel * length), pixels, n_pixels, chosen, size, group)
            _centre(group, n_pixels, size, centred)
            _add_product(centred, (size, np.int64(1)), matrix, n_pixels, size, size, group)
            out = advance(address(sums), 2 * channel * length)
            for at in range(size):
                # The share of its own noise that a patch keeps.
                weight = like(out, 1 / (max(1 + matrix[at * (size + 1)], 0) + 1 / size))
                for pixel in range(n_pixels):
                    place = 2 * (chosen[at] + pixels[pixel])
                    out[place] += weight * group[pixel * size + at]
                    out[place + 1] += weight


@kernel
def predict_patches(
    guide: np.ndarray,
    barred: np.ndarray,
    runs: np.ndarray,
    starts: np.ndarray,
    windows: np.ndarray,
    offsets: np.ndarray,
    estimate: np.ndarray,
    known: np.ndarray,
    stiffness: float,
    members: np.ndarray,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each start, fit its `known` pixels by a constant and a weighted mean of like patches. Add that up in `sums`.

    The ridge on the weights is `stiffness` times the mean squared distance of those patches from this one.
    """
    size, n_pixels, length = len(members) - 1, len(offsets), estimate.shape[1]
    search = address(guide), len(guide), length, address(barred), address(runs), len(runs)
    in_order = np.empty_like(offsets)
    pixels, chosen = address(in_order), address(members)
    group = aligned(address(scratch))
    means, matrix = advance(group, (n_pixels + 4) * size), advance(group, 2 * (n_pixels + 4) * size)
    factors = advance(matrix, size * size)
    distances = advance(factors, 4 * size)
    for number in range(len(starts)):
        for channel in range(len(estimate)):
            n_known: Any = np.int64(0)  # for a plain 0, Numba would compile the helpers a second time
            start, n_unknown = starts[number], 0
            for offset in offsets:
                if known[channel, start + offset]:
                    pixels[n_known], n_known = offset, n_known + 1
                else:
                    pixels[n_pixels - 1 - n_unknown], n_unknown = offset, n_unknown + 1
            if n_known == 0 or n_unknown == 0:
                continue
            _measure(search, pixels, n_known, start, windows[number], distances)
            _nearest(search, distances, start, windows[number], chosen, size)
            _gather(advance(address(estimate), channel * length), pixels, n_pixels, chosen, size, group)
            for at in range(0, size, LANES):
                sum_known = filled(group, 0.0)
                for pixel in range(n_known):
                    sum_known = sum_known + load(group, pixel * size + at)
                store(means, at, sum_known / like(group, n_known))
            # As differences from this patch, weights that add up to 1 must only make their sum short.
            spread = filled(group, 0.0)
            for pixel in range(n_pixels):
                row = advance(group, pixel * size)
                own = row[0] - means[0]
                for at in range(0, size, LANES):
                    difference = load(row, at) + (load(means, at) + own) * -1.0
                    spread = multiply_add(difference, difference, spread) if pixel < n_known else spread
                    store(row, at, difference)
            ridge = np.float64(stiffness * total(spread) / size + 1e-12)
            _invert_gram(group, n_known, size, ridge, matrix, factors)
            weights, weights_sum = means, 0.0
            for at in range(size):
                weights[at] = 0.0
                for other in range(size if chosen[at] != start else 0):
                    weights[at] += matrix[at * size + other]
                weights_sum += weights[at]
            out, trust = advance(address(sums), 2 * channel * length), (n_known / n_pixels) ** 2
            for pixel in range(n_pixels if weights_sum > 0 else 0):
                change = 0.0
                for at in range(size):
                    change += weights[at] * group[pixel * size + at]
                place = start + pixels[pixel]
                out[2 * place] += trust * (estimate[channel, place] + change / weights_sum)
                out[2 * place + 1] += trust
