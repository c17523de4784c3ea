"""The network engine on COIL-20 and the toys: its five inferences, what each kind of link adds, and its cost."""

import tempfile
import time
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize

from benchmarks.harness import print_table, run_sections, timed
from benchmarks.object_scenes import SCENES, Split, coil, draw
from sparsight import BinaryMaximalCauses, DynamicNetwork, ObjectModel
from sparsight.datasets import load_mnist, load_orl_faces, make_objects
from sparsight.objects.recurrent import training
from sparsight.objects.recurrent.front_end import edges
from sparsight.objects.recurrent.scenes import half_plane

SCENES_PER_VIEW, DRAWS = 5, 40
VARIANTS = {
    "whole": {},
    "no feedback": {"feedback": False},
    "no laterals": {"laterals": False},
    "no gradient descent": {},
}


@cache
def toys():
    made = make_objects()
    every = Split(made.images / np.float32(255), made.masks, np.unique(made.labels, return_inverse=True)[1], made.poses)
    return every.where(made.poses % 5 != 2), every.where(made.poses % 5 == 2)


DATA = {"COIL-20": coil, "toys": toys}


@cache
def trained(data, variant="whole"):
    """The CPU seconds of training, and the model."""
    train, _ = DATA[data]()
    model = ObjectModel(engine="network", random_state=0, n_jobs=1, **VARIANTS[variant])
    patterns = 0 if variant == "no gradient descent" else training._PATTERNS_PER_UNIT
    with mock.patch.object(training, "_PATTERNS_PER_UNIT", patterns):
        return timed(lambda: model.fit(train.images, train.labels), clock=time.process_time)


def unit_rows(pictures):
    return normalize(pictures.reshape(len(pictures), -1))


def overlap(some, others):
    return np.mean((some & others).sum(axis=(1, 2)) / np.maximum((some | others).sum(axis=(1, 2)), 1))


def in_batches(work, *arrays):
    return np.concatenate([work(*(a[at : at + 64] for a in arrays)) for at in range(0, len(arrays[0]), 64)])


def overlapping(test, rng):
    """Each view behind one half of a view of another class, both at the centre. Also the views in front."""
    front = test.where([rng.choice(np.flatnonzero(test.labels != label)) for label in test.labels])
    covers = front.masks & np.array([half_plane(rng) for _ in test.labels])
    return np.where(covers, front.images, test.images), front


def measures(data, variant):
    (train, test), model = DATA[data](), trained(data, variant)[1]
    rng, views, n_classes = np.random.default_rng(0), unit_rows(edges(train.images)), len(model.classes_)
    whole, half, clutter, both = (draw(name, test, 0, 1)[0] for name in ("clean", "half", "clutter", "both"))

    def last_edges(shown, expect=None):
        return unit_rows(
            in_batches(lambda *batch: model.trace(*batch).edges[:, -1], *[shown, expect][: 1 + (expect is not None)])
        )

    def likeness(drawn):
        return f"{(drawn * unit_rows(edges(whole))).sum(axis=1).mean():.3f}"

    def right_object(drawn, labels):
        return np.mean((train.labels[(drawn @ views.T).argmax(axis=1)] == labels) & drawn.any(axis=1))

    def imagined(labels):
        """Layer 1 as `imagine` leaves it."""
        engine = model._network_engine()
        return unit_rows(in_batches(lambda some: engine.trace_imagining(some, rng).edges[:, -1], labels))

    for name, label in (("half", "half hidden"), ("clutter", "in clutter"), ("both", "half hidden in clutter")):
        shown, truth = draw(name, test, 0, SCENES_PER_VIEW)
        yield f"Named {label}, %", f"{100 * model.score(shown, truth.labels):.1f}"

    completed = model.segment(half)
    yield "Completion: likeness of edges", likeness(last_edges(half))
    yield "Completion: picture, dB", f"{-10 * np.log10(np.square(completed.image - whole).mean()):.1f}"
    yield "Completion: mask overlap", f"{overlap(completed.mask, test.masks):.3f}"

    drawn = last_edges(both, test.labels)
    yield "Expected in clutter: right object, %", f"{100 * right_object(drawn, test.labels):.1f}"
    yield "Expected in clutter: likeness of edges", likeness(drawn)
    yield "The same from the expectation alone", likeness(imagined(test.labels))
    yield "Expected in clutter: mask overlap", f"{overlap(model.segment(both, test.labels).mask, test.masks):.3f}"

    pair, front = overlapping(test, rng)
    right = np.mean([right_object(last_edges(pair, one.labels), one.labels) for one in (test, front)])
    masks = np.mean([overlap(model.segment(pair, one.labels).mask, one.masks) for one in (test, front)])
    yield "Two objects: the expected one is drawn, %", f"{100 * right:.1f}"
    yield "Two objects: mask overlap", f"{masks:.3f}"

    labels = np.repeat(model.classes_, DRAWS)
    drawn, pictures = imagined(labels), model.imagine(labels, random_state=0)
    cosines = drawn @ views.T
    sectors = (train.poses[cosines.argmax(axis=1)] * 12 // (train.poses.max() + 1)).reshape(n_classes, DRAWS)
    counts = [len(set(row)) if drawn.any() else 0 for row in sectors]
    yield "Imagined: right object, %", f"{100 * right_object(unit_rows(edges(pictures)), labels):.1f}"
    yield "Imagined: cosine with the nearest view", f"{cosines.max(axis=1).mean():.3f}"
    yield "Imagined: that cosine is 0.8 or more, %", f"{100 * np.mean(cosines.max(axis=1) >= 0.8):.1f}"
    yield "Imagined: 30° sectors in 40 draws, mean (least)", f"{np.mean(counts):.1f} ({min(counts)})"

    absent = (test.labels + rng.integers(1, n_classes, len(test.labels))) % n_classes
    for shown, label in ((clutter, "in clutter"), (both, "half hidden in clutter")):
        scores = np.concatenate([model.detect(shown, expect) for expect in (test.labels, absent)])
        yield f"Detection {label}, AUROC", f"{roc_auc_score(np.arange(len(scores)) < len(shown), scores):.3f}"


def inferences():
    for data in DATA:
        columns = [dict(measures(data, variant)) for variant in VARIANTS]
        rows = ([name, *(column[name] for column in columns)] for name in columns[0])
        print_table(f"The five inferences on {data}", ["Measure", *map(str.capitalize, VARIANTS)], rows)


def peers():
    from benchmarks.object_peers import SmallCnn

    (train, test), model = coil(), trained("COIL-20")[1]
    coder, cnn = model._network_engine()._coder, SmallCnn(train, 40, 0)
    stored = normalize(coder.encode(train.images))

    def nearest(shown):
        return in_batches(lambda some: train.labels[(coder.encode(some) @ stored.T).toarray().argmax(axis=1)], shown)

    def row(name):
        shown, truth = draw(name, test, 0, 2)
        return [
            name,
            *(f"{100 * np.mean(one(shown) == truth.labels):.1f}" for one in (model.predict, cnn.predict, nearest)),
        ]

    print_table("Naming beside other classifiers", ["Scene", "Network", "CNN", "Nearest neighbour"], map(row, SCENES))


def other_data():
    def fitted(images, labels):
        return ObjectModel(engine="network", random_state=0, n_jobs=1).fit(images, labels)

    def rows():
        faces = load_orl_faces()
        is_test = faces.poses >= 5
        model, covered = fitted(faces.images[~is_test], faces.labels[~is_test]), faces.images[is_test].copy()
        yield "ORL faces, five pictures a person: named", model.score(covered, faces.labels[is_test])
        by_pixels = KNeighborsClassifier(1).fit(faces.images[~is_test].reshape(200, -1), faces.labels[~is_test])
        yield (
            "By the nearest picture in pixels",
            by_pixels.score(covered.reshape(200, -1), faces.labels[is_test]),
        )
        covered[:, 2 * covered.shape[1] // 3 :] = 0
        yield "ORL faces with the lower third covered: named", model.score(covered, faces.labels[is_test])
        yield (
            "By the nearest picture in pixels",
            by_pixels.score(covered.reshape(200, -1), faces.labels[is_test]),
        )
        train, test = coil()
        few = train.where(train.poses % 10 == 0)
        yield "COIL-20, eight views an object: named", fitted(few.images, few.labels).score(test.images, test.labels)
        known, is_known = train.where(train.labels % 4 != 0), test.labels % 4 != 0
        model = fitted(known.images, known.labels)
        for name in ("clean", "half", "both"):
            is_familiar = model.familiarity(draw(name, test, 0, 1)[0]) > 0
            yield f"COIL-20 less five objects, {name}: known objects called known", is_familiar[is_known].mean()
            yield "The other five called unknown", 1 - is_familiar[~is_known].mean()

    print_table("Other training sets", ["Measure", "%"], ([name, f"{100 * share:.1f}"] for name, share in rows()))


def classifier():
    (train, labels), (test, truth) = (
        (part.images[:10_000].reshape(-1, 784) > 127, part.labels[:10_000])
        for part in map(load_mnist, ("train", "test"))
    )
    causes = BinaryMaximalCauses(64, random_state=0, n_jobs=1).fit(train)
    codes, test_codes = causes.transform(train), causes.transform(test)
    DynamicNetwork(n_patterns=100).fit(codes[:50], labels[:50])  # compiles

    def row(model):
        seconds, _ = timed(lambda: model.fit(codes, labels), clock=time.process_time)
        return type(model).__name__, f"{100 * model.score(test_codes, truth):.1f}", f"{seconds:.1f}"

    models = (
        DynamicNetwork(random_state=0, n_jobs=1),
        MLPClassifier((512,), early_stopping=True, random_state=0),
        LogisticRegression(max_iter=1000),
    )
    print_table("DynamicNetwork as a classifier", ["Model", "Right, %", "Fit, CPU seconds"], map(row, models))


def cost():
    (train, test), rows = toys(), []
    ObjectModel(engine="network").fit(train.images[::150], train.labels[::150]).segment(test.images[:1])  # compiles
    for n_jobs, clock in ((1, time.process_time), (2, time.perf_counter)):
        model = ObjectModel(engine="network", random_state=0, n_jobs=n_jobs)
        seconds, _ = timed(lambda: model.fit(train.images, train.labels), clock=clock)  # noqa: B023
        jobs = (model.predict, test.images), (model.segment, test.images), (model.imagine, test.labels)
        each = [timed(lambda: job(given), 2, clock)[0] / len(given) for job, given in jobs]  # noqa: B023
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.npz"))
            rows.append(
                [n_jobs, f"{seconds:.1f}", *(f"{1000 * t:.1f}" for t in each), round(path.stat().st_size / 1e6)]
            )
    print_table("Cost", ["Cores", "Training, s", "predict, ms", "segment, ms", "imagine, ms", "File, MB"], rows)


if __name__ == "__main__":
    run_sections(inferences, peers, other_data, classifier, cost)
