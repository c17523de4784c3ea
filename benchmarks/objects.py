"""The object model on COIL-20 and the ORL faces, beside a CNN and nearest neighbour. Means of three seeds."""

import copy
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_table, run_sections, timed
from benchmarks.object_peers import NearestNeighbour, SmallCnn
from benchmarks.object_scenes import SCENES, coil, crop_of, draw, pairs, photographs
from sparsight import ObjectModel
from sparsight.datasets import load_orl_faces
from sparsight.objects import scenes
from sparsight.objects.search import Query
from sparsight.objects.shortlist import Filters

SEEDS = (0, 1, 2)
SCENES_PER_VIEW = 10
CNN_SECONDS = 40  # of CPU: all that two cores have in the 20 s that our training is allowed


@cache
def ours(seed, **settings):
    train, _ = coil()
    return ObjectModel(random_state=seed, **settings).fit(train.images, train.labels)


@cache
def cnn(seed):
    return SmallCnn(coil()[0], CNN_SECONDS, seed)


def accuracy(make_model, name, per_view=SCENES_PER_VIEW):
    """In percent. The seeds share out the scenes of each view."""
    hits = []
    for seed in SEEDS:
        shown, truth = draw(name, coil()[1], seed, len(range(seed, per_view, len(SEEDS))))
        hits.append(np.mean(make_model(seed).predict(shown) == truth.labels))
    return f"{100 * np.mean(hits):.1f}"


def overlap(first, second):
    return np.mean((first & second).sum(axis=(1, 2)) / (first | second).sum(axis=(1, 2)))


def decibels(errors):
    return -10 * np.log10(np.mean(np.square(errors)))


def print_means(title, measure):
    """`measure(seed)` gives a mapping from names to figures."""
    results = [measure(seed) for seed in SEEDS]
    print_table(
        title, ["Measure", "Mean"], [[name, f"{np.mean([one[name] for one in results]):.3f}"] for name in results[0]]
    )


def recognition():
    neighbour = NearestNeighbour(coil()[0])
    rows = [[name, *(accuracy(model, name) for model in (ours, cnn, lambda _: neighbour))] for name in SCENES]
    print_table("Recognition, % right", ["Scene", "sparsight", "CNN", "Nearest neighbour"], rows)


def _completion(seed):
    model, (train, test) = ours(seed), coil()
    both, _ = draw("both", test, seed, 1)
    half, _ = draw("half", test, seed, 1)
    completed, hidden = model.reconstruct(half), test.masks & (half != test.images)
    # The rival is told which pixels are hidden.
    stored, seen = train.images.reshape(len(train.images), -1), (half == test.images).reshape(len(half), -1)
    distances = seen @ np.square(stored).T - 2 * (seen * half.reshape(len(half), -1)) @ stored.T
    copied = train.images[distances.argmin(axis=1)]
    shown, masks, labels = pairs(test, seed)
    unprompted, listed = model.segment(shown).mask, model.recognize(shown)
    return {
        "mask IoU in both": overlap(model.segment(both).mask, test.masks),
        "dB from half, whole image": decibels(completed - test.images),
        "dB from half, hidden object pixels": decibels((completed - test.images)[hidden]),
        "the same, copying the nearest training view": decibels((copied - test.images)[hidden]),
        **{
            f"two objects, IoU of the {side} one, expected": overlap(
                model.segment(shown, labels[depth]).mask, masks[depth]
            )
            for depth, side in enumerate(("back", "front"))
        },
        **{
            f"two objects, IoU of the {side} one, not expected": overlap(unprompted, masks[depth])
            for depth, side in enumerate(("back", "front"))
        },
        "two objects, share of scenes with just those listed": np.mean(
            [{one.label for one in found} == set(pair) for found, pair in zip(listed, labels.T, strict=True)]
        ),
    }


def completion():
    print_means("Segmentation and reconstruction", _completion)


def _detection(seed):
    model, (train, test), rng = ours(seed), coil(), np.random.default_rng(seed)
    shown, absent = [], []
    for image, mask, label in zip(*test[:3], strict=True):
        others = rng.choice(np.flatnonzero(test.labels != label), 5)
        shown.append(scenes.overlay(scenes.clutter(test.images[others], test.masks[others], rng), image, mask))
        absent.append(rng.choice(np.setdiff1d(test.labels, [label, *test.labels[others]])))
    detected = np.r_[model.detect(shown, test.labels), model.detect(shown, absent)]
    left_out = rng.choice(20, 5, replace=False)
    fewer = train.where(~np.isin(train.labels, left_out))
    familiarity = ObjectModel(random_state=seed).fit(fewer.images, fewer.labels).familiarity(test.images)
    is_known = ~np.isin(test.labels, left_out)
    both, truth = draw("both", test, seed, 3)
    proba = model.predict_proba(both)
    return {
        "detection in clutter, AUROC": roc_auc_score(np.repeat([1, 0], len(shown)), detected),
        "familiarity with 5 objects left out, AUROC": roc_auc_score(is_known, familiarity),
        "share of known views called unknown": np.mean(familiarity[is_known] <= 0),
        "share of left-out views called unknown": np.mean(familiarity[~is_known] <= 0),
        "both: mean probability of the answer": proba.max(axis=1).mean(),
        "both: share right": np.mean(proba.argmax(axis=1) == truth.labels),
    }


def detection():
    print_means("Detection, unknown objects and calibration", _detection)


def _imagination(seed):
    train, test = coil()
    labels = np.repeat(np.arange(20), 20)
    drawn = ours(seed).imagine(labels, random_state=seed)

    def nearest(images, classes):
        errors = np.array([np.square(train.images - image).mean(axis=(1, 2)) for image in images])
        errors[classes[:, None] != train.labels] = np.inf
        return errors.argmin(axis=1), np.median(np.sqrt(errors.min(axis=1)))

    views, distance = nearest(drawn, labels)
    return {
        "share that the CNN names rightly": np.mean(cnn(seed).predict(drawn) == labels),
        "30° sectors in 20 draws": np.mean([len(set(poses // 6)) for poses in train.poses[views].reshape(20, 20)]),
        "median RMS distance to the nearest training view": distance,
        "the same for real test views": nearest(test.images, test.labels)[1],
    }


def imagination():
    print_means("Imagination", _imagination)


def _other_training(seed):
    (train, test), rng = coil(), np.random.default_rng(seed)
    few = train.where(np.isin(train.poses, [0, 9, 18, 26, 36, 45, 54, 63]))
    model = ObjectModel(random_state=seed).fit(few.images, few.labels)
    half, truth = draw("half", test, seed, 3)
    results = {
        "8 views, clean": model.score(test.images, test.labels),
        "8 views, half": model.score(half, truth.labels),
    }

    over_train, over_test = (
        [scenes.overlay(crop_of(backs, rng), image, mask) for image, mask in zip(*split[:2], strict=True)]
        for split, backs in zip((train, test), photographs(), strict=True)
    )
    model = ObjectModel(random_state=seed).fit(over_train, train.labels)
    results["over photographs, no masks"] = model.score(over_test, test.labels)
    results["IoU of the masks that it inferred"] = overlap(model.masks_, train.masks)

    faces = load_orl_faces()
    is_train = faces.poses < 5
    model = ObjectModel(random_state=seed).fit(faces.images[is_train], faces.labels[is_train])
    shown, labels = faces.images[~is_train].copy(), faces.labels[~is_train]
    results["ORL faces"] = model.score(shown, labels)
    shown[:, 75:] = 0
    return {**results, "ORL faces, lower third covered": model.score(shown, labels)}


def other_training():
    print_means("Other training sets, share right", _other_training)


class _WithoutCheck:
    """The network's own answer, from its last layer."""

    def __init__(self, model):
        self.searcher = model._searcher()

    def predict(self, images):
        passes = [self.searcher._passes(Query(self.searcher.look(image)))[0] for image in images]
        return self.searcher._settle(passes, self.searcher._bottom_up(passes)[0])[1].argmax(axis=1)


@cache
def _without_network(seed):
    """The check on a shortlist by plain cosine over the same shifts, with no say for the network's layers."""
    model = copy.deepcopy(ours(seed)).set_params(n_jobs=None)
    model.network_.set_params(feedback=False, laterals=False)
    model._arrays["Filters"] = Filters.of(NearestNeighbour._features(model.views_))._asdict()
    model._arrays["Calibration"]["cues"][2:] = 0
    return model


def ablation():
    variants = {
        "whole model": ours,
        "no feedback links": lambda seed: ours(seed, feedback=False),
        "no lateral links": lambda seed: ours(seed, laterals=False),
        "network without the top-down check": lambda seed: _WithoutCheck(ours(seed)),
        "check without the network": _without_network,
    }
    names = ["both", "box", "stripes", "the same, half hidden"]
    rows = [[variant, *(accuracy(model, name, 3) for name in names)] for variant, model in variants.items()]
    print_table("Ablation", ["Model", *names[:3], "moved and half hidden"], rows)


def cost():
    train, test = coil()
    model, rows = ours(0), []
    model.recognize(test.images[:2])  # compiled, or read from the cache, before anything is timed
    both, _ = draw("both", test, 0, 2)
    for n_jobs in (1, 2):
        start = time.perf_counter()
        model = ObjectModel(random_state=0, n_jobs=n_jobs).fit(train.images, train.labels)
        row = [n_jobs, f"{time.perf_counter() - start:.1f}"]
        for method, images in (
            (model.predict, test.images),
            (model.predict, both),
            (model.recognize, test.images),
            (model.segment, both),
        ):
            row.append(f"{1000 * timed(lambda method=method, images=images: method(images), 2)[0] / len(images):.2f}")
        rows.append([*row, f"{1000 * timed(lambda model=model: model.predict(test.images[:1]), 20)[0]:.1f}"])
    header = [
        "Cores",
        "Training, s",
        "predict, clean, ms",
        "predict, both, ms",
        "recognize, ms",
        "segment, ms",
        "predict, one image, ms",
    ]
    print_table("Cost", header, rows)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "coil.npz"))
        print(f"\nModel file: {Path(folder, 'coil.npz').stat().st_size / 1e6:.0f} MB.")
    print(f"The CNN on one core: {1000 * timed(lambda: cnn(0).predict(both), 3)[0] / len(both):.2f} ms an image.")


if __name__ == "__main__":
    run_sections(cost, recognition, completion, detection, imagination, other_training, ablation)
