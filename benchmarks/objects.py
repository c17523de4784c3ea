"""The matcher on COIL-20 and the ORL faces, beside a CNN and nearest neighbour."""

import copy
import tempfile
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_table, run_sections, timed
from benchmarks.object_peers import NearestNeighbour, SmallCnn
from benchmarks.object_scenes import SCENES, coil, crop_of, draw, pairs, photographs
from sparsight import ObjectModel
from sparsight.datasets import load_orl_faces
from sparsight.objects import scenes
from sparsight.objects.matcher import filters, poses
from sparsight.objects.matcher.scene import Scene
from sparsight.objects.pictures import as_bytes

SCENES_PER_VIEW = 4
CNN_SECONDS = 40  # of CPU, which is several times what the matcher's training takes


@cache
def ours():
    train, _ = coil()
    return ObjectModel().fit(train.images, train.labels)


@cache
def cnn():
    return SmallCnn(coil()[0], CNN_SECONDS, seed=0)


@cache
def shown_scenes(name, per_view):
    return draw(name, coil()[1], 0, per_view)


def accuracy(model, name, per_view=SCENES_PER_VIEW):
    shown, truth = shown_scenes(name, per_view)
    return f"{100 * np.mean(model.predict(shown) == truth.labels):.1f}"


def overlap(first, second):
    return np.mean((first & second).sum(axis=(1, 2)) / (first | second).sum(axis=(1, 2)))


def decibels(errors):
    return -10 * np.log10(np.mean(np.square(errors)))


def print_means(title, measure, seeds=(0,)):
    """`measure(seed)` gives a mapping from names to figures. The seed draws the scenes; the matcher uses no chance."""
    results = [measure(seed) for seed in seeds]
    print_table(
        title, ["Measure", "Mean"], [[name, f"{np.mean([one[name] for one in results]):.3f}"] for name in results[0]]
    )


def recognition():
    neighbour = NearestNeighbour(coil()[0])
    rows = [[name, *(accuracy(model, name) for model in (ours(), cnn(), neighbour))] for name in SCENES]
    print_table("Recognition, % right", ["Scene", "sparsight", "CNN", "Nearest neighbour"], rows)


def _completion(seed):
    model, (train, test) = ours(), coil()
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
        "the same with threshold=0": overlap(copy.copy(model).set_params(threshold=0).segment(both).mask, test.masks),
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
    model, (train, test), rng = ours(), coil(), np.random.default_rng(seed)
    shown, absent = [], []
    for image, mask, label in zip(*test[:3], strict=True):
        others = rng.choice(np.flatnonzero(test.labels != label), 5)
        shown.append(scenes.overlay(scenes.clutter(test.images[others], test.masks[others], rng), image, mask))
        absent.append(rng.choice(np.setdiff1d(test.labels, [label, *test.labels[others]])))
    detected = np.r_[model.detect(shown, test.labels), model.detect(shown, absent)]
    left_out = rng.choice(20, 5, replace=False)
    fewer = train.where(~np.isin(train.labels, left_out))
    familiarity = ObjectModel().fit(fewer.images, fewer.labels).familiarity(test.images)
    is_known = ~np.isin(test.labels, left_out)
    both, truth = draw("both", test, seed, 1)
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
    print_means("Detection, unknown objects and calibration", _detection, seeds=(0, 1))


def _imagination(seed):
    train, test = coil()
    labels = np.repeat(np.arange(20), 20)
    drawn = ours().imagine(labels, random_state=seed)

    def nearest(images, classes):
        errors = np.array([np.square(train.images - image).mean(axis=(1, 2)) for image in images])
        errors[classes[:, None] != train.labels] = np.inf
        return errors.argmin(axis=1), np.median(np.sqrt(errors.min(axis=1)))

    views, distance = nearest(drawn, labels)
    return {
        "share that the CNN names rightly": np.mean(cnn().predict(drawn) == labels),
        "30° sectors in 20 draws": np.mean([len(set(poses // 6)) for poses in train.poses[views].reshape(20, 20)]),
        "median RMS distance to the nearest training view": distance,
        "the same for real test views": nearest(test.images, test.labels)[1],
    }


def imagination():
    print_means("Imagination", _imagination)


def _other_training(seed):
    (train, test), rng = coil(), np.random.default_rng(seed)
    few = train.where(np.isin(train.poses, [0, 9, 18, 26, 36, 45, 54, 63]))
    model = ObjectModel().fit(few.images, few.labels)
    half, truth = draw("half", test, seed, 3)
    results = {
        "8 views, clean": model.score(test.images, test.labels),
        "8 views, half": model.score(half, truth.labels),
    }

    over_train, over_test = (
        [scenes.overlay(crop_of(backs, rng), image, mask) for image, mask in zip(*split[:2], strict=True)]
        for split, backs in zip((train, test), photographs(), strict=True)
    )
    model = ObjectModel().fit(over_train, train.labels)
    results["over photographs, no masks"] = model.score(over_test, test.labels)
    results["IoU of the masks that it inferred"] = overlap(model.masks_, train.masks)

    faces = load_orl_faces()
    is_train = faces.poses < 5
    model = ObjectModel().fit(faces.images[is_train], faces.labels[is_train])
    shown, labels = faces.images[~is_train].copy(), faces.labels[~is_train]
    results["ORL faces"] = model.score(shown, labels)
    shown[:, 75:] = 0
    return {**results, "ORL faces, lower third covered": model.score(shown, labels)}


def other_training():
    print_means("Other training sets, share right", _other_training)


class _ShortlistAlone:
    """The class of the view whose matched filter responds most, with no check."""

    def __init__(self, model):
        self.index = model._index

    def predict(self, images):
        def best_view(image):
            scene = Scene(as_bytes(image), use_colour=False)
            patch = scene.straightened(poses.filling(64), 64, scene.all_free())
            return self.index.shortlist.propose(patch.layer, reach=2)[1].argmax()

        return self.index.views.classes[[best_view(image) for image in images]]


def _without_whitening():
    """Only the whitening goes: the filters are the same pooled views, compared by cosine."""
    model = copy.deepcopy(ours())
    with mock.patch.object(filters, "whitener", lambda samples, side, _: np.eye(samples[0].size, dtype=np.float32)):
        model.predict(model.views_[:1])
    return model


def ablation():
    variants = {
        "whole matcher": ours(),
        "shortlist without the check": _ShortlistAlone(ours()),
        "check, on a shortlist without whitening": _without_whitening(),
    }
    names = ["both", "box", "stripes", "the same, half hidden"]
    rows = [[variant, *(accuracy(model, name, 1) for name in names)] for variant, model in variants.items()]
    print_table("Ablation", ["Model", *names[:3], "moved and half hidden"], rows)


def cost():
    (train, test), faces, rows = coil(), load_orl_faces(), []
    both, _ = draw("both", test, 0, 1)
    ours().segment(both[:40])  # compiled, or read from the cache, before anything is timed
    for n_jobs in (1, 2):
        seconds, model = timed(lambda n_jobs=n_jobs: ObjectModel(n_jobs=n_jobs).fit(train.images, train.labels))
        model.recognize([np.pad(test.images[0], 20)])
        jobs = (
            (model.predict, test.images),
            (model.predict, both),
            (model.recognize, test.images),
            (model.segment, both),
        )
        times = [timed(partial(method, images))[0] / len(images) for method, images in jobs]
        rows.append([n_jobs, f"{seconds:.1f}", *(f"{1000 * one:.1f}" for one in times)])
    header = ["Cores", "Training, s", "predict, clean, ms", "predict, both, ms", "recognize, ms", "segment, ms"]
    print_table("Cost", header, rows)
    models = {"COIL-20": ours(), "ORL": ObjectModel().fit(faces.images[faces.poses < 5], faces.labels[faces.poses < 5])}
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models.items():
            model.save(Path(folder, name))
        sizes = [[name, f"{Path(folder, name).stat().st_size / 1e6:.1f}"] for name in models]
    print_table("Model files", ["Trained on", "MB"], sizes)


if __name__ == "__main__":
    run_sections(cost, recognition, completion, detection, imagination, other_training, ablation)
