"""Improving poses: a climb over shift, scale and turn, then a homography that lays each edge point on its edge."""

import math

import numpy as np

from sparsight._core.compute.compilation import helper, kernel
from sparsight.objects.matcher.features import GRADIENT_UNIT, f32, to_edge

# The rows of a view's edge points: the place in the frame, the edge, and how much of it counts if its sign is flipped.
X, Y, ACROSS, DOWN, FLIPPED = range(POINT_ROWS := 5)
GROUP = 8  # neighbouring points that count as seen or hidden together
N_TERMS = 8  # of a small change of pose: shift (2), scale, turn, squash (2) and perspective (2)
_RADIUS = 32.0  # each term is measured in the frame pixels by which it moves a point this far from the centre
# Diagonal moves find thin objects, whose edges no straight step may reach.
_SHIFTS = np.pad([[1, 0], [0, 1], [0.8, 0.8], [0.8, -0.8]], ((0, 0), (0, N_TERMS - 2)))
SIMILARITY = np.vstack([_SHIFTS, 1.35 * np.eye(N_TERMS)[2:4]])  # the moves of a climb
# These also stretch along each axis and shear, so that a thin object can change its width and keep its length.
AFFINE = np.vstack([SIMILARITY, np.pad([[1, 0, 1, 0], [1, 0, -1, 0], [0, 0, 0, 1.3], [0, 1, 0, -1]], ((0, 0), (2, 2)))])
_MOST_STEPS = 4  # of one length in one direction
_MOST_GROWTH, _MOST_TURN = 8.0, 10.0  # terms
_STRAIN_COST = 0.7 / _RADIUS**2
# How far each term is expected to be out after a climb: in a picture framed like the training pictures, and in any.
STIFF = np.array([6.0, 6.0, 4.0, 4.0, 0.7, 0.7, 0.4, 0.4])
SUPPLE = np.array([6.0, 6.0, 4.0, 4.0, 2.0, 2.0, 0.8, 0.8])
_POINTS_PER_WITNESS = 6.0  # neighbouring points err together
_LEAST_SCATTER = 0.15  # pixels


@helper
def changed(pose: np.ndarray, terms: np.ndarray, result: np.ndarray) -> None:
    """Write `pose` with the frame first moved by `terms`."""
    grow, turn, squash, shear = terms[2] / _RADIUS, terms[3] / _RADIUS, terms[4] / _RADIUS, terms[5] / _RADIUS
    for row in range(3):
        first, second, third = pose[row, 0], pose[row, 1], pose[row, 2]
        result[row, 0] = first * (1 + grow + squash) + second * (shear + turn) - third * terms[6] / _RADIUS**2
        result[row, 1] = first * (shear - turn) + second * (1 + grow - squash) - third * terms[7] / _RADIUS**2
        result[row, 2] = first * terms[0] + second * terms[1] + third


@helper
def add_equation(
    system: np.ndarray, x: float, y: float, across: float, down: float, miss: float, weight: float
) -> None:
    """Ask that the frame's point (x, y) move by `miss` along a unit vector."""
    x, y = x / _RADIUS, y / _RADIUS
    outward, around, squash, shear = (
        across * x + down * y,
        down * x - across * y,
        across * x - down * y,
        across * y + down * x,
    )
    row = across, down, outward, around, squash, shear, outward * x, outward * y, miss
    for first in range(N_TERMS):
        for second in range(N_TERMS + 1):
            system[first, second] += weight * row[first] * row[second]


@helper
def solve(system: np.ndarray, terms: np.ndarray) -> None:
    """Gauss-Jordan elimination, which needs no pivoting as the system is positive definite. It uses `system` up."""
    for pivot in range(N_TERMS):
        for row in range(N_TERMS):
            factor = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
            for column in range(pivot, N_TERMS + 1):
                system[row, column] -= factor * system[pivot, column]
    for row in range(N_TERMS):
        terms[row] = system[row, N_TERMS] / system[row, row]


@helper
def _agreement(points: np.ndarray, gradient: np.ndarray, pose: np.ndarray, work: np.ndarray) -> float:
    """The sum over groups of max(0, n_view · n_picture − |n_view|² / 2), as a share of what the view itself gets."""
    height, width = gradient.shape[1:]
    xs, ys, own_across, own_down, flipped = points[X], points[Y], points[ACROSS], points[DOWN], points[FLIPPED]
    a, b, c, d = f32(pose[0, 0]), f32(pose[0, 1]), f32(pose[1, 0]), f32(pose[1, 1])
    left, top, lean_x, lean_y, depth = (
        f32(pose[0, 2]),
        f32(pose[1, 2]),
        f32(pose[2, 0]),
        f32(pose[2, 1]),
        f32(pose[2, 2]),
    )
    across, down, flat = work[0], work[1], gradient.reshape(2, -1)
    for at in range(len(xs)):
        near = f32(1) / max(lean_x * xs[at] + lean_y * ys[at] + depth, f32(1e-3))
        x, y = (a * xs[at] + b * ys[at] + left) * near + f32(0.5), (c * xs[at] + d * ys[at] + top) * near + f32(0.5)
        across[at] = x if (x > 0) & (x < f32(width)) else f32(0)  # the first column has no edges; NaN lands there too
        down[at] = y if (y > 0) & (y < f32(height)) else f32(0)
    for at in range(len(xs)):
        place = np.uint64(np.int32(down[at]) * width + np.int32(across[at]))  # unsigned: no test for a negative index
        across[at], down[at] = flat[0, place], flat[1, place]
    shrink, ideal = f32(1 / math.sqrt((a * a + b * b + c * c + d * d) / 2)), f32(1e-6)
    for at in range(len(xs)):
        dot = own_across[at] * (a * across[at] + c * down[at]) + own_down[at] * (b * across[at] + d * down[at])
        dot *= shrink * to_edge(across[at], down[at])
        half = f32(0.5) * (own_across[at] * own_across[at] + own_down[at] * own_down[at])
        across[at] = max(dot, -dot * flipped[at]) - half
        ideal += half
    total = f32(0)
    for group in range(len(xs) // GROUP):
        agreed = f32(0)
        for offset in range(GROUP):
            agreed += across[np.uint64(group * GROUP + offset)]
        total += max(agreed, f32(0))
    return total / ideal


@kernel
def climb(
    all_points: np.ndarray,
    views: np.ndarray,
    poses: np.ndarray,
    gradient: np.ndarray,
    steps: np.ndarray,
    moves: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The poses after hill climbing with steps of each length (in frame pixels) in turn, and their agreements."""
    climbed, agreements = np.empty((len(views), 3, 3)), np.empty(len(views))
    work, terms, tried = np.empty((2, all_points.shape[2]), np.float32), np.zeros(N_TERMS), np.zeros(N_TERMS)
    for index in range(len(views)):
        points, start, pose = all_points[views[index]], poses[index], climbed[index]
        terms.fill(0)
        best = _agreement(points, gradient, start, work)
        for step in steps:
            for move in range(len(moves)):
                length, moved = step, False
                for attempt in range(_MOST_STEPS + 1):
                    for term in range(N_TERMS):
                        tried[term] = terms[term] + length * moves[move, term]
                    changed(start, tried, pose)
                    agreement = _agreement(points, gradient, pose, work)
                    agreement *= 1 - _STRAIN_COST * (tried[2] ** 2 + tried[3] ** 2 + tried[4] ** 2 + tried[5] ** 2)
                    if agreement > best and abs(tried[2]) <= _MOST_GROWTH and abs(tried[3]) <= _MOST_TURN:
                        best, moved = agreement, True
                        for term in range(N_TERMS):
                            terms[term] = tried[term]
                    elif moved or attempt > 0:
                        break
                    else:
                        length = -step
        changed(start, terms, pose)
        agreements[index] = best
    return climbed, agreements


@helper
def _find_edge(
    gradient: np.ndarray,
    x: float,
    y: float,
    across: float,
    down: float,
    flipped: float,
    reach: int,
    strengths: np.ndarray,
    agreements: np.ndarray,
) -> tuple[float, float]:
    """How far along a unit normal the nearest strong edge of that direction lies, and how well it agrees (0 to 1)."""
    height, width = gradient.shape[1:]
    if not (reach + 1 <= x < width - reach - 2 and reach + 1 <= y < height - reach - 2):
        return 0.0, 0.0
    for at in range(2 * reach + 3):
        here_x, here_y = f32(x + (at - reach - 1) * across), f32(y + (at - reach - 1) * down)
        left, top = np.uint32(np.int32(here_x)), np.uint32(np.int32(here_y))
        right, low = np.uint32(left + 1), np.uint32(top + 1)
        to_right, to_low = here_x - f32(left), here_y - f32(top)
        d = to_right * to_low
        a, b, c = f32(1) - to_right - to_low + d, to_right - d, to_low - d
        p = (
            a * gradient[0, top, left]
            + b * gradient[0, top, right]
            + c * gradient[0, low, left]
            + d * gradient[0, low, right]
        )
        q = (
            a * gradient[1, top, left]
            + b * gradient[1, top, right]
            + c * gradient[1, low, left]
            + d * gradient[1, low, right]
        )
        along = f32(across) * p + f32(down) * q
        along = max(along, -along * f32(flipped), f32(0))
        strengths[at], agreements[at] = along, along * along / (p * p + q * q + f32(GRADIENT_UNIT**2))
    best, best_merit = 0, 0.0
    for at in range(1, 2 * reach + 2):
        if strengths[at] >= strengths[at - 1] and strengths[at] > strengths[at + 1]:
            merit = agreements[at] * (1 - 0.6 * ((at - reach - 1) / (reach + 1)) ** 2)
            merit *= strengths[at] / (strengths[at] + 2 * GRADIENT_UNIT)
            if merit > best_merit:
                best, best_merit = at, merit
    if best == 0:
        return 0.0, 0.0
    before, peak, after = strengths[best - 1], strengths[best], strengths[best + 1]
    return best - reach - 1 + 0.5 * (after - before) / (2 * peak - before - after), float(agreements[best])


@kernel
def distances_to_edges(points: np.ndarray, gradient: np.ndarray, pose: np.ndarray, reach: int) -> np.ndarray:
    """For each point, how many frame pixels along its normal its edge lies in the picture, and its agreement."""
    found = np.zeros((2, points.shape[1]))
    strengths, agreements = np.empty(2 * reach + 3, np.float32), np.empty(2 * reach + 3, np.float32)
    for at in range(points.shape[1]):
        x, y, size = points[X, at], points[Y, at], math.sqrt(points[ACROSS, at] ** 2 + points[DOWN, at] ** 2)
        depth = pose[2, 0] * x + pose[2, 1] * y + pose[2, 2]
        if size > 0 and depth > 0:
            seen_x = (pose[0, 0] * x + pose[0, 1] * y + pose[0, 2]) / depth
            seen_y = (pose[1, 0] * x + pose[1, 1] * y + pose[1, 2]) / depth
            across = pose[0, 0] * points[ACROSS, at] + pose[0, 1] * points[DOWN, at]
            down = pose[1, 0] * points[ACROSS, at] + pose[1, 1] * points[DOWN, at]
            length = math.sqrt(across * across + down * down)
            distance, agreement = _find_edge(
                gradient,
                seen_x,
                seen_y,
                across / length,
                down / length,
                points[FLIPPED, at],
                reach,
                strengths,
                agreements,
            )
            found[0, at], found[1, at] = distance * size * depth / length, agreement * size * size
    return found


@kernel
def snap(
    all_points: np.ndarray,
    views: np.ndarray,
    poses: np.ndarray,
    gradient: np.ndarray,
    reaches: np.ndarray,
    doubts: np.ndarray,
) -> np.ndarray:
    """The poses after a round of robust least squares for each reach: how many pixels away an edge may be.

    A pose bends only as far as the edges agree that it should, so half an object does not distort the whole.
    """
    snapped, system = poses.copy(), np.empty((N_TERMS, N_TERMS + 1))
    terms, total = np.empty(N_TERMS), np.empty(N_TERMS)
    for index in range(len(views)):
        points, pose = all_points[views[index]], snapped[index]
        pixel = abs(pose[2, 2]) / math.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]) + 1e-12)
        total.fill(0)
        for reach in reaches:
            found = distances_to_edges(points, gradient, pose, reach)
            system.fill(0)
            weights, squares = 1e-6, 0.0
            for group in range(0, points.shape[1], GROUP):
                seen = 0.0  # the points of a hidden part find some edge too, but seldom all of them
                for at in range(group, group + GROUP):
                    seen += found[1, at] / GROUP
                for at in range(group, group + GROUP):
                    if found[1, at] > 0:
                        miss, size = found[0, at], math.sqrt(points[ACROSS, at] ** 2 + points[DOWN, at] ** 2)
                        weight = found[1, at] * seen * seen / (1 + (miss / (0.7 * reach * pixel)) ** 2)
                        across, down = np.float64(points[ACROSS, at] / size), np.float64(points[DOWN, at] / size)
                        add_equation(
                            system, np.float64(points[X, at]), np.float64(points[Y, at]), across, down, miss, weight
                        )
                        weights, squares = weights + weight, squares + weight * miss * miss
            variance = _POINTS_PER_WITNESS * (squares / weights + (_LEAST_SCATTER * pixel) ** 2)
            for term in range(N_TERMS):
                stiffness = variance / doubts[term] ** 2
                system[term, term] += stiffness
                system[term, N_TERMS] -= stiffness * total[term]
            solve(system, terms)
            for term in range(N_TERMS):
                total[term] += terms[term]
            changed(pose, terms, pose)
    return snapped
