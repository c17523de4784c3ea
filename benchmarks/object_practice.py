"""The scenes on which the matcher's scorer is fitted. None is a test scene of any benchmark.

They are the two thirds of the photographs that are not held out; COIL-20's training poses; the first five pictures of
each ORL face; the first ten people of Extended Yale B; and scenes made from toys, drawn shapes and other photographs.
"""

from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.object_scenes import SCENES, Split, coil, pairs, yale
from benchmarks.photograph_sets import NAMES, Instance, Photograph, load_set
from sparsight.datasets import load_orl_faces, make_objects
from sparsight.objects import scenes
from sparsight.objects.pictures import as_bytes, as_floats, with_channels

TUNING_PEOPLE = 10
SIDE = 288  # of a made-up photograph


class Lesson(NamedTuple):
    """Training pictures, and scenes to search with them. A framed scene's truth has a label and no corners."""

    name: str
    images: list
    labels: np.ndarray
    masks: list | None
    scenes: list
    is_rigid: bool = False  # the truth's corners give the pose, and not only a box


def backdrops():
    from skimage import data
    from sklearn.datasets import load_sample_images

    names = "astronaut", "coffee", "brick", "camera", "chelsea", "text", "page", "colorwheel", "clock", "gravel"
    return [with_channels(getattr(data, name)(), True) for name in names] + list(load_sample_images().images)


def photographed(image, rng, strength=1.0):
    """As another camera would show it: under uneven and tinted light, with other contrast, blur and noise."""
    image = as_floats(image)
    light = cv2.resize(
        rng.normal(0, 0.2 * strength * rng.random(), (3, 3)), image.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    light = np.exp(light + strength * rng.normal(-0.1, 0.2))
    if image.ndim == 3:
        light = light[..., None] * np.exp(rng.normal(0, 0.06 * strength, 3))
    image = (image * light).clip(0, 1) ** np.exp(rng.normal(0, 0.2 * strength))
    image = image + (0.5 - image) * max(rng.uniform(-0.7, 0.7), 0) * strength
    image = cv2.GaussianBlur(image, (0, 0), 0.1 + abs(rng.normal(0, 0.6 * strength)))
    return as_bytes((image + rng.normal(0, abs(rng.normal(0, 0.03 * strength)), image.shape)).clip(0, 1))


def crop_of(pictures, rng, shape):
    picture = pictures[rng.integers(len(pictures))]
    zoom = rng.uniform(0.35, 1) * min(picture.shape[0] / shape[0], picture.shape[1] / shape[1])
    height, width = (int(side * zoom) for side in shape)
    top, left = rng.integers(picture.shape[0] - height + 1), rng.integers(picture.shape[1] - width + 1)
    return cv2.resize(picture[top : top + height, left : left + width], shape[::-1], interpolation=cv2.INTER_AREA)


def composed(things, backs, rng, slant):
    """Up to four (image, mask, label) things at any turn and size on some ground. Some are half covered."""
    scene, truth = as_floats(crop_of(backs, rng, (SIDE, SIDE))), []
    if rng.random() < 0.35:
        scene[:] = rng.choice([0, 1, rng.random()])
    for place in rng.permutation(4)[: rng.integers(1, 5)]:
        image, mask, label = things[rng.integers(len(things))]
        size = np.exp(rng.uniform(np.log(40), np.log(150)))
        shape = [max(round(side * size / max(mask.shape)), 4) for side in mask.shape[::-1]]
        image, alpha = (cv2.resize(as_floats(part), shape, interpolation=cv2.INTER_AREA) for part in (image, mask))
        left, top, width, height = cv2.boundingRect((alpha > 0.5).view(np.uint8))
        box = np.float32([[0, 0], [width, 0], [width, height], [0, height]]) + np.float32([left, top]) - 0.5
        turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.normal(0, 0.1)
        corners = (
            (box - box.mean(axis=0))
            * (1 + rng.normal(0, 0.04 * slant, (4, 2)))
            * np.exp(rng.normal(0, 0.08 * slant, 2))
        )
        corners = corners @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
        corners += (np.array(divmod(place, 2)) * 0.44 + 0.28 + rng.normal(0, 0.04, 2)) * SIDE
        if rng.random() < 0.35:
            alpha = alpha * ~scenes.half_plane(alpha.shape, rng, rng.uniform(0.2, 0.55))
        move = cv2.getPerspectiveTransform(box, corners.astype(np.float32))
        image = cv2.warpPerspective(with_channels(image, True), move, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
        alpha = cv2.warpPerspective(alpha, move, (SIDE, SIDE))[..., None]
        scene += alpha * (image - scene)
        truth.append(Instance(label, corners + 0.5))
    return Photograph("", photographed(scene, rng), truth, False)


def drawn_shape(rng):
    """A plain part or an icon: a few strokes, discs and holes."""
    mask = np.zeros((96, 96), np.uint8)
    points = rng.integers(14, 82, (rng.integers(3, 7), 2)).astype(np.int32)
    if rng.random() < 0.5:
        cv2.fillPoly(mask, [points], 1)
    cv2.polylines(mask, [points], bool(rng.integers(2)), 1, int(rng.integers(6, 16)))
    for point in points[: rng.integers(3)].tolist():
        cv2.circle(cv2.circle(mask, point, 13, 1, -1), point, int(rng.integers(8)), 0, -1)
    colour = rng.integers(256, size=3) if rng.random() < 0.5 else np.full(3, rng.integers(256))
    return np.where(mask[..., None], colour, 255 * (colour.mean() < 128)).astype(np.uint8), mask > 0


def made_up_lessons(rng):
    backs, train = backdrops(), coil()[0]
    toys = make_objects(n_views=40, size=96)
    flat = [(crop_of(backs[:8], rng, tuple(rng.integers(80, 160, 2))), None) for _ in range(16)]
    flat = [(image, np.ones(image.shape[:2], bool)) for image, _ in flat]
    for name, cut_outs, grounds in (
        ("prints", flat, backs[8:]),
        ("shapes", [drawn_shape(rng) for _ in range(16)], backs),
    ):
        things = [(*pair, str(number)) for number, pair in enumerate(cut_outs)]
        images, masks, labels = zip(*things[:10], strict=True)
        shown = [composed(things, grounds, rng, rng.uniform(0.3, 2.5)) for _ in range(70)]
        yield Lesson(name, images, np.array(labels), masks, shown, is_rigid=name == "prints")
    for name, data, stored in (
        ("pasted toys", toys, toys.poses % 4 == 0),
        ("pasted COIL", train, train.poses % 5 == 0),
    ):
        labels = data.labels.astype(str)
        known = stored & np.isin(labels, np.unique(labels)[:7])
        rows = np.flatnonzero(~stored & np.isin(labels, np.unique(labels)[:11]))
        things = [(data.images[row], data.masks[row], labels[row]) for row in rows]
        shown = [composed(things, backs, rng, 0.2) for _ in range(40)]
        yield Lesson(name, data.images[known], labels[known], data.masks[known], shown)


def photograph_lessons(rng):
    tuning = {name: [one for one in load_set(name).scenes if not one.held_out] for name in NAMES}
    for name in NAMES:
        data = load_set(name)
        others = [
            one
            for other in NAMES
            if other != name
            for one in rng.choice(np.array(tuning[other] + [None], object)[:-1], 2)
        ]
        shown = tuning[name] + [one._replace(truth=[]) for one in others]
        yield Lesson(name, data.images, data.labels, data.masks, shown, is_rigid=name in ("oxford", "cards", "trays"))
        crops = [
            cropped(scene, one, rng, name) for scene in tuning[name] for one in scene.truth[:12] if not one.ignored
        ]
        if name != "rods":
            yield Lesson(f"{name} cut out", data.images, data.labels, data.masks, crops)
        if name in ("cards", "shelves"):  # with look-alikes left out of training, and so unknown
            kept = np.flatnonzero(rng.random(len(data.labels)) < 0.5)
            fewer = [data.images[row] for row in kept], data.labels[kept], None
            yield Lesson(f"half of {name}", *fewer, tuning[name], is_rigid=name == "cards")
            yield Lesson(f"half of {name} cut out", *fewer, crops)


def cropped(scene, instance, rng, name):
    width, height = (max(int(np.linalg.norm(instance.corners[0] - instance.corners[k])), 8) for k in (1, 3))
    box = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    corners = instance.corners + rng.normal(0, 0.02 * min(width, height), (4, 2))
    move = cv2.getPerspectiveTransform(corners.astype(np.float32), box)
    return framed(
        cv2.warpPerspective(scene.pixels, move, (width, height), borderMode=cv2.BORDER_REPLICATE), instance.label
    )


def framed(image, label):
    return Photograph("", as_bytes(image), [Instance(str(label), None)], False)


def turntable_lesson(name, data, stored, n_classes, count, rng):
    labels = data.labels.astype(str)
    classes = rng.permutation(np.unique(labels))
    known, asked = np.isin(labels, classes[:n_classes]), data.where(~stored)
    is_known = np.isin(asked.labels.astype(str), classes[:n_classes])
    chances = np.where(is_known, 0.72 / is_known.sum(), 0.28 / (~is_known).sum())
    shown = []
    for row in rng.choice(len(chances), count, p=chances):
        kind = rng.choice([*SCENES, "clean", "clean", "both", "both"])
        image = SCENES[kind](asked, row, rng).astype(np.float32)
        shown.append(framed(photographed(image, rng) if rng.random() < 0.25 else image, asked.labels[row]))
    # Whole objects of other classes get the full search, which gives them every chance to pass as known.
    for row in rng.choice(np.flatnonzero(~is_known), min(count // 4, 150)):
        shown.append(Photograph("", np.pad(as_bytes(asked.images[row]), rng.choice([0, 0, 0, 12])), [], False))
    return Lesson(name, data.images[stored & known], labels[stored & known], None, shown)


def face_lesson(name, images, labels, stored, n_classes, rng, copies):
    labels = labels.astype(str)
    known, shown = np.isin(labels, rng.permutation(np.unique(labels))[:n_classes]), []
    for row in np.repeat(np.flatnonzero(~stored), copies):
        image = images[row]
        if copies > 1 and rng.random() < 0.4:
            image = scenes.overlay(image, 0, scenes.half_plane(image.shape, rng, 0.33))
        shown.append(framed(photographed(image, rng, 0.7) if copies > 1 and rng.random() < 0.3 else image, labels[row]))
    return Lesson(name, images[stored & known], labels[stored & known], None, shown)


def framed_lessons(rng):
    train, made = coil()[0], make_objects(n_views=36)
    toys = Split(as_floats(made.images), made.masks, made.labels, made.poses)
    yield turntable_lesson("COIL", train, train.poses % 5 != 0, 15, 2000, rng)
    yield turntable_lesson("COIL, 8 views", train, train.poses % 9 == 0, 14, 700, rng)
    yield turntable_lesson("toys", toys, toys.poses % 3 != 0, 6, 700, rng)
    yield turntable_lesson("toys, 6 views", toys, toys.poses % 6 == 0, 6, 300, rng)
    for step, n_classes in ((6, 7), (6, 2), (3, 4), (12, 5)):
        yield turntable_lesson(f"toys, {n_classes} classes", toys, toys.poses % step == 0, n_classes, 200, rng)
    for n_classes in (1, 2, 2, 3):
        yield turntable_lesson(f"COIL, {n_classes} classes", train, train.poses % 5 != 0, n_classes, 150, rng)
    faces = load_orl_faces()
    images, labels, poses = (part[faces.poses < 5] for part in (faces.images, faces.labels, faces.poses))
    for left_out, n_classes in ((0, 30), (1, 30), (2, 30), (3, 12), (4, 3)):
        yield face_lesson(f"ORL, {n_classes} people", images, labels, poses != left_out, n_classes, rng, 4)
    images, labels, angles = yale()
    used = np.isin(labels, np.unique(labels)[:TUNING_PEOPLE]) & (angles < 78)
    for n_classes in (7, 7, 3):
        yield face_lesson(
            f"Yale, {n_classes} people", images[used], labels[used], angles[used] < 12.5, n_classes, rng, 1
        )


def empty_lessons(rng):
    """Framed pictures of nothing in particular."""
    backs, toys = backdrops(), make_objects(n_views=12)
    known = [(name, *load_set(name)[:3]) for name in NAMES] + [("toys", toys.images, toys.labels, None)]
    for name, *training in known:
        grounds = backs + [
            one.pixels for other in NAMES if other != name for one in load_set(other).scenes[:5] if not one.held_out
        ]
        shown = [framed(crop_of(grounds, rng, tuple(rng.integers(60, 130, 2))), "nothing") for _ in range(120)]
        if name == "toys":
            shown += [Photograph("", picture, [], False) for picture in grounds[::2]]
        yield Lesson(f"{name} absent", *training, shown)


def pair_lessons(rng):
    """Two objects in one frame, one behind the other. Some are of classes that were not trained."""
    train, made = coil()[0], make_objects(n_views=36)
    toys = Split(as_floats(made.images), made.masks, made.labels, made.poses)
    for name, data, stored, n_classes in (
        ("COIL", train, train.poses % 5 != 0, 17),
        ("toys", toys, toys.poses % 3 != 0, 8),
    ):
        images, masks, labels = pairs(data.where(~stored), 7)
        shown = []
        for row in rng.permutation(len(images))[:200]:
            boxes = [np.reshape(cv2.boundingRect(mask.view(np.uint8)), (2, 2)).cumsum(axis=0) for mask in masks[:, row]]
            shown.append(
                Photograph("", as_bytes(images[row]), [*map(Instance, labels[:, row].astype(str), boxes)], False)
            )
        known = stored & np.isin(data.labels, rng.permutation(np.unique(data.labels))[:n_classes])
        yield Lesson(f"{name} in pairs", data.images[known], data.labels[known].astype(str), None, shown)


def near_miss_lessons(rng):
    """Each object in turn is left out of training, so that every pair that shares a part is met."""
    train, made = coil()[0], make_objects(n_views=36)
    toys = Split(as_floats(made.images), made.masks, made.labels, made.poses)
    for name, data, steps in (("toys", toys, (2, 3, 6)), ("COIL", train, (4,))):
        classes, labels = np.unique(data.labels), data.labels.astype(str)
        for step in steps:
            for left_out in np.array_split(rng.permutation(classes), 3):
                is_other, is_stored = np.isin(data.labels, left_out), data.poses % step == 0
                others, own = (
                    rng.permutation(np.flatnonzero(rows))[:120] for rows in (is_other, ~is_other & ~is_stored)
                )
                shown = [framed(data.images[row], labels[row]) for row in others]
                shown += [framed(SCENES[rng.choice(list(SCENES))](data, row, rng), labels[row]) for row in own]
                stored = is_stored & ~is_other
                yield Lesson(f"{name}, some left out", data.images[stored], labels[stored], None, shown)


def lessons():
    for number, source in enumerate(
        (photograph_lessons, made_up_lessons, framed_lessons, empty_lessons, pair_lessons, near_miss_lessons)
    ):
        yield from source(np.random.default_rng([17, number]))
