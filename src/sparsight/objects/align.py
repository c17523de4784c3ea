"""Finding a view's pose in a picture, by climbing on the agreement of a few of its edge points.

A pose is (y, x, log scale, tilt): where the frame's centre lies, picture pixels per view pixel, and radians.
"""

import math

import numpy as np

from sparsight._core.compute.compilation import helper, kernel

N_POINTS = 256
GROUP = 8  # neighbouring points that count as seen or hidden together
_LIMITS = np.array([1e6, 1e6, 0.22, 0.3])
# Each moves a point by about a pixel. Diagonal ones find thin objects, whose edges no straight step may reach.
_MOVES = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0.8, 0.8, 0, 0], [0.8, -0.8, 0, 0], [0, 0, 0.04, 0], [0, 0, 0, 0.045]])


@helper
def _agreement(points: np.ndarray, count: int, field: np.ndarray, pose: np.ndarray, places: np.ndarray) -> float:
    """The mean over groups of max(0, n_T·n_X − |n_T|² / 2), less a little for a pose far from upright and full size.

    `points` has the rows y, x, the two parts of n_T, −1 where the outline's contrast may flip (else 1), and the
    term to subtract.
    """
    cos, sin = math.cos(pose[3]), math.sin(pose[3])
    along, across = np.float32(2 * math.exp(pose[2]) * cos), np.float32(2 * math.exp(pose[2]) * sin)
    centre_y, centre_x = np.float32(2 * pose[0] + 0.5), np.float32(2 * pose[1] + 0.5)
    last_y, last_x, zero = np.float32(field.shape[0] - 1), np.float32(field.shape[1] - 1), np.float32(0)
    width = np.int32(field.shape[1])
    for point in range(count):
        y = min(max(centre_y + along * points[0, point] + across * points[1, point], zero), last_y)
        x = min(max(centre_x + along * points[1, point] - across * points[0, point], zero), last_x)
        places[point] = 2 * (np.int32(y) * width + np.int32(x))
    flat, total = field.reshape(-1), np.float32(0)
    for group in range(count // GROUP):
        agreed = np.float32(0)
        for offset in range(GROUP):
            at = np.uint64(group * GROUP + offset)  # unsigned, to spare the test for a negative index
            place = np.uint64(places[at])
            dot = points[2, at] * flat[place] + points[3, at] * flat[place + np.uint64(1)]
            agreed += max(dot, dot * points[4, at]) - points[5, at]
        total += max(agreed, zero)
    return total / count * (1 - pose[2] ** 2 - pose[3] ** 2)


@kernel
def climb(
    all_points: np.ndarray, units: np.ndarray, count: int, field: np.ndarray, poses: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Improve each unit's pose in place, with steps of each length in turn, and return the agreements."""
    agreements, tried, places = np.empty(len(units)), np.empty(4), np.empty(N_POINTS, np.int32)
    for index in range(len(units)):
        points, pose = all_points[units[index]], poses[index]
        best = _agreement(points, count, field, pose, places)
        for step in steps:
            for move in range(len(_MOVES)):
                length, moved = step, False
                for attempt in range(5):
                    for axis in range(4):
                        tried[axis] = min(max(pose[axis] + length * _MOVES[move, axis], -_LIMITS[axis]), _LIMITS[axis])
                    agreement = _agreement(points, count, field, tried, places)
                    if agreement > best:
                        best, moved = agreement, True
                        for axis in range(4):
                            pose[axis] = tried[axis]
                    elif moved or attempt > 0:
                        break
                    else:
                        length = -step
        agreements[index] = best
    return agreements
