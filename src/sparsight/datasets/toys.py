"""Ten toys, built from simple solids. None looks the same from two directions."""

from sparsight.datasets.solids import Mesh, ball, block, drum, join, lathe, plate, tube

WHITE, LIGHT, MID, DARK = 1.0, 0.8, 0.55, 0.28


def _wheels(radius: float, x: float, z: float) -> Mesh:
    return join(drum(radius, 0.07, DARK), drum(radius * 0.55, 0.085, WHITE)).turned("x", 90).at(x, radius, z).paired()


def aeroplane() -> Mesh:
    wing = plate([(-0.2, 0), (0.42, 0), (0.05, 1.15), (-0.25, 1.15)], 0.035, LIGHT)
    stabiliser = plate([(-0.2, 0), (0.15, 0), (-0.08, 0.48), (-0.25, 0.48)], 0.025, LIGHT)
    return join(
        ball(1.15, 0.29, 0.27, WHITE),
        ball(0.3, 0.2, 0.17, DARK).at(0.45, 0.19),
        wing.turned("x", 82).at(0.1, -0.06).paired(),
        stabiliser.turned("x", 90).at(-0.85, 0.06).paired(),
        plate([(-1.08, 0), (-0.55, 0.1), (-0.93, 0.72), (-1.15, 0.72)], 0.035, MID),
        ball(0.28, 0.12, 0.12, MID).at(0.3, -0.12, 0.58).paired(),
    ).turned("z", 16)


def boat() -> Mesh:
    hull = plate(
        [(-0.9, -0.28), (-0.2, -0.38), (0.5, -0.3), (1.05, 0), (0.5, 0.3), (-0.2, 0.38), (-0.9, 0.28)], 0.1, MID
    )
    return join(
        hull.turned("x", 90),
        ball(0.9, 0.3, 0.33, MID).at(0, -0.08),
        block(0.22, 0.09, 0.18, LIGHT).at(-0.4, 0.17),
        tube([(0.15, 0), (0.15, 1.75)], 0.04, 0.03, LIGHT),
        plate([(-0.95, 0.4), (-0.03, 0.36), (-0.03, 1.6), (-0.5, 1.15)], 0.015, WHITE).turned("y", 24).at(0.15, 0),
        plate([(-0.8, 0), (0, 0.08), (-0.78, 1.3)], 0.015, LIGHT).turned("y", 8).at(1.02, 0.2),
        plate([(-0.2, 1.7), (0.15, 1.62), (0.15, 1.78)], 0.02, MID),
    )


def chair() -> Mesh:
    return join(
        block(0.46, 0.05, 0.46, MID),
        ball(0.42, 0.12, 0.42, WHITE).at(0.02, 0.07),
        tube([(0.44, -0.85), (0.38, 0)], 0.05, 0.07, LIGHT).at(0, 0, 0.38).paired(),
        tube([(-0.55, -0.85), (-0.25, 0), (-0.56, 1)], 0.055, 0.065, LIGHT).at(0, 0, 0.38).paired(),
        block(0.04, 0.12, 0.44, LIGHT).at(-0.52, 0.88),
        block(0.035, 0.08, 0.4, MID).at(-0.45, 0.48),
        block(0.43, 0.03, 0.03, MID).at(-0.02, -0.5, 0.38).paired(),
    )


def duck() -> Mesh:
    return join(
        ball(0.8, 0.5, 0.58, LIGHT),
        tube([(-0.35, 0), (-0.75, 0.1), (-0.95, 0.55)], 0.38, 0.04, LIGHT),
        ball(0.45, 0.25, 0.14, MID).turned("z", -15).at(-0.1, 0.08, 0.51).paired(),
        ball(0.39, 0.39, 0.36, WHITE).at(0.38, 0.7),
        ball(0.27, 0.08, 0.2, MID).at(0.76, 0.62),
        ball(0.07, 0.08, 0.06, 0.15).at(0.58, 0.82, 0.24).paired(),
    )


def elephant() -> Mesh:
    return join(
        ball(0.72, 0.52, 0.48, 0.7).at(-0.2, 0),
        *(tube([(x, -0.88), (x, -0.1)], 0.17, 0.2, 0.7).at(0, 0, 0.24).paired() for x in (-0.58, 0.17)),
        ball(0.37, 0.39, 0.33, LIGHT).at(0.6, 0.28),
        ball(0.3, 0.39, 0.05, MID).turned("y", 50).at(0.36, 0.27, 0.47).paired(),
        tube([(0.75, 0.25), (1.2, 0.05), (0.8, -0.6), (1.25, -0.5)], 0.19, 0.07, LIGHT),
        tube([(0.75, 0.05), (0.95, -0.15), (1.2, -0.02)], 0.06, 0.015, WHITE).at(0, 0, 0.2).paired(),
        ball(0.05, 0.06, 0.05, 0.15).at(0.8, 0.38, 0.24).paired(),
        tube([(-0.85, 0.15), (-1.05, 0.05), (-1.02, -0.4)], 0.04, 0.035, MID),
    )


def house() -> Mesh:
    return join(
        plate([(-0.55, 0), (0.55, 0), (0.55, 0.8), (0, 1.32), (-0.55, 0.8)], 0.72, WHITE),
        *(block(0.47, 0.04, 0.82, MID).turned("z", -43 * side).at(0.33 * side, 1.04) for side in (1, -1)),
        block(0.11, 0.3, 0.11, LIGHT).at(-0.25, 1.3, 0.4),
        block(0.02, 0.27, 0.15, DARK).at(0.55, 0.27, 0.3),
        block(0.02, 0.13, 0.17, DARK).at(0.55, 0.42, -0.3),
        *(block(0.02, 0.13, 0.11, DARK).at(-0.55, 0.42, z) for z in (-0.42, 0, 0.42)),
        block(0.24, 0.14, 0.02, DARK).at(0, 0.42, 0.72),
        block(0.3, 0.28, 0.02, MID).at(0, 0.28, -0.72),
        drum(0.11, 0.74, DARK).turned("x", 90).at(0, 0.92),
    )


def lamp() -> Mesh:
    shade = lathe([(0, 0.3), (0.42, -0.25), (0.47, -0.25), (0.38, 0.02), (0.18, 0.22), (0.15, 0.45), (0, 0.5)], LIGHT)
    return join(
        lathe([(0, 0), (0.5, 0), (0.5, 0), (0.5, 0.08), (0.3, 0.17), (0, 0.2)], LIGHT).at(-0.1, 0),
        tube([(-0.1, 0.1), (-0.62, 0.85)], 0.065, 0.065, MID),
        ball(0.12, 0.12, 0.12, WHITE).at(-0.62, 0.85),
        tube([(-0.62, 0.85), (0.15, 1.5)], 0.065, 0.065, MID),
        join(shade, ball(0.18, 0.2, 0.18, 1.6).at(0, -0.18)).turned("z", 42).at(0.38, 1.3),
    )


def locomotive() -> Mesh:
    funnel = lathe([(0.1, 0), (0.11, 0.25), (0.2, 0.45), (0.2, 0.45), (0.17, 0.52), (0, 0.45)], LIGHT)
    return join(
        block(0.92, 0.07, 0.36, MID).at(0, 0.36),
        drum(0.32, 0.55, LIGHT).turned("z", 90).at(0.3, 0.74),
        ball(0.12, 0.25, 0.25, DARK).at(0.85, 0.74),
        block(0.3, 0.48, 0.36, WHITE).at(-0.55, 0.9),
        block(0.17, 0.14, 0.37, DARK).at(-0.55, 1.1),
        block(0.39, 0.045, 0.43, MID).at(-0.55, 1.42),
        funnel.at(0.58, 1),
        ball(0.13, 0.18, 0.13, WHITE).at(0.12, 1.06),
        plate([(0.85, 0.08), (1.12, 0.08), (0.92, 0.42), (0.85, 0.42)], 0.34, LIGHT),
        *(_wheels(radius, x, 0.4) for radius, x in ((0.36, -0.52), (0.22, 0.12), (0.22, 0.6))),
    )


def teapot() -> Mesh:
    belly = [(0.42, 0), (0.58, 0.12), (0.68, 0.32), (0.69, 0.5), (0.62, 0.72), (0.5, 0.88), (0.38, 0.95)]
    return join(
        lathe([(0, 0), *belly, (0, 0.95)], WHITE),
        lathe([(0.42, 0.93), (0.4, 0.99), (0.22, 1.08), (0, 1.11)], MID),
        ball(0.11, 0.1, 0.11, LIGHT).at(0, 1.19),
        tube([(0.5, 0.3), (1, 0.3), (0.8, 0.8), (1.15, 0.95)], 0.19, 0.07, LIGHT),
        tube([(-0.5, 0.78), (-1.25, 1.05), (-1.25, 0.3), (-0.55, 0.22)], 0.07, 0.07, MID),
    )


def truck() -> Mesh:
    return join(
        block(0.95, 0.07, 0.36, DARK).at(0, 0.3),
        block(0.58, 0.42, 0.43, WHITE).at(-0.4, 0.8),
        block(0.5, 0.07, 0.44, MID).at(-0.4, 0.8),
        plate([(0.25, 0.3), (1, 0.3), (1, 0.66), (0.8, 1.04), (0.25, 1.04)], 0.4, 0.7),
        plate([(0.42, 0.7), (0.85, 0.7), (0.73, 0.95), (0.42, 0.95)], 0.41, 0.2),
        plate([(0.9, 0.7), (1, 0.7), (0.85, 0.98), (0.8, 0.98)], 0.33, 0.2),
        ball(0.05, 0.07, 0.07, 1.4).at(1, 0.48, 0.26).paired(),
        *(_wheels(0.23, x, 0.39) for x in (-0.55, 0.6)),
    )


TOYS = (aeroplane, boat, chair, duck, elephant, house, lamp, locomotive, teapot, truck)
