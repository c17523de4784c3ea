"""The matcher on six sets of real photographs, beside SIFT and template matching, and on faces under changed light."""

import time
from functools import cache, partial

import cv2
import numpy as np
from scipy import ndimage

from benchmarks.harness import print_table, run_sections, timed
from benchmarks.object_practice import TUNING_PEOPLE
from benchmarks.object_scenes import yale
from benchmarks.photograph_peers import Sift, TemplateMatching
from benchmarks.photograph_sets import NAMES, judge, load_set
from sparsight import ObjectModel

MOST_ANSWERS = 150  # of a peer, for a scene
OTHER_SCENES = 4  # of each other set, for each model


@cache
def ours(name):
    data = load_set(name)
    model = ObjectModel(n_jobs=1).fit(data.images, data.labels, data.masks)
    model.recognize([data.scenes[0].pixels])  # compiled and indexed before anything is timed, as the peers are
    return model


def outline(found, name):
    """The truth of lmo, whose objects are solids, is the upright box of each one's mask and not a pose."""
    return np.reshape(found.box, (2, 2)) if name == "lmo" else found.corners


def peer(kind, name):
    data = load_set(name)
    if kind is Sift:
        return Sift(data.images, data.labels, data.masks)
    areas = [cv2.contourArea(one.corners.astype(np.float32)) for scene in data.scenes for one in scene.truth]
    return TemplateMatching(data.images, data.labels, data.masks, np.sqrt(np.quantile(areas, [0.05, 0.95])))


def tally(answers, scenes):
    """Hits, wrong answers and instances."""
    hits = [hit for found, scene in zip(answers, scenes, strict=True) for hit in judge(found, scene)]
    instances = sum(not one.ignored for scene in scenes for one in scene.truth)
    return sum(hit is not None and not hit.ignored for hit in hits), sum(hit is None for hit in hits), instances


def at_best_threshold(scored, scenes):
    """A peer's answers, cut for this set where recall and precision together (F1) are highest."""

    def cut(least):
        return [[answer[1:] for answer in found if answer[0] > least] for found in scored]

    def f1(least):
        right, wrong, instances = tally(cut(least), scenes)
        return right / (right + wrong + instances)

    return cut(max(np.arange(0.3, 0.99, 0.02), key=f1))


def recall_and_precision(answers, scenes):
    right, wrong, instances = tally(answers, scenes)
    return f"{right / instances:.2f} / " + (f"{right / (right + wrong):.2f}" if right + wrong else "–")


def finding():
    """Template matching takes many seconds a scene, so it is run on the held-out scenes only."""
    cv2.setNumThreads(1)
    quality, times, errors = [], [], []
    for name in NAMES:
        scenes, model = load_set(name).scenes, ours(name)
        held = [one for one in scenes if one.held_out]
        seconds, found = timed(partial(model.recognize, [one.pixels for one in scenes]), clock=time.process_time)
        answers = [
            {
                one.name: [(each.label, outline(each, name)) for each in some]
                for one, some in zip(scenes, found, strict=True)
            }
        ]
        spent = [seconds / len(scenes)]
        for kind, shown in ((Sift, scenes), (TemplateMatching, held)):
            searches = map(peer(kind, name).find, [one.pixels for one in shown])
            seconds, scored = timed(partial(list, searches), clock=time.process_time)
            cut = at_best_threshold([some[:MOST_ANSWERS] for some in scored], shown)
            answers.append({one.name: some for one, some in zip(shown, cut, strict=True)})
            spent.append(seconds / len(shown))
        for part, some in (("all", scenes), ("held out", held)):
            given = [[each[one.name] for one in some] if len(each) >= len(some) else None for each in answers]
            figures = [recall_and_precision(each, some) if each else "not run" for each in given]
            quality.append([name, part, tally([[]] * len(some), some)[2], *figures])
            if name == "oxford":
                errors.append([part, *(corner_error(each, some) if each else "not run" for each in given)])
        times.append(np.array(spent))
    methods = ["sparsight", "SIFT", "Template matching"]
    print_table("Recall / precision", ["Set", "Scenes", "Instances", *methods], quality)
    print_table("Median corner error on oxford, pixels", ["Scenes", *methods], errors)
    rows = zip([*NAMES, "sum"], [*times, sum(times)], strict=True)
    print_table(
        "CPU seconds a scene, on one core",
        ["Set", *methods],
        [[name, *(f"{t:.2f}" for t in row)] for name, row in rows],
    )


def corner_error(answers, scenes):
    pairs = [
        pair
        for found, scene in zip(answers, scenes, strict=True)
        for pair in zip(found, judge(found, scene), strict=True)
    ]
    errors = [np.linalg.norm(one[1] - hit.corners, axis=1).mean() for one, hit in pairs if hit is not None]
    return f"{np.median(errors):.2f}"


def false_finds():
    rows = []
    for name in NAMES:
        others = [[one for one in load_set(other).scenes if one.held_out] for other in NAMES if other != name]
        shown = [one.pixels for some in others for one in some[:: -(-len(some) // OTHER_SCENES)]]
        rows.append([name, len(shown), sum(map(bool, ours(name).recognize(shown)))])
    rows.append(["all", *np.sum([row[1:] for row in rows], axis=0)])
    print_table(
        "Scenes with no trained object", ["Model", "Held-out scenes of the other sets", "With a false find"], rows
    )


def cores():
    """Wall-clock seconds a scene, on the first three scenes of each set, summed over the sets."""
    seconds = np.zeros((2, 2))
    for name in NAMES:
        shown = [one.pixels for one in load_set(name).scenes[:3]] * 2
        for n_jobs in (1, 2):
            model = ours(name).set_params(n_jobs=n_jobs)
            seconds[0, n_jobs - 1] += timed(lambda model=model, shown=shown: model.recognize(shown))[0] / 6
            seconds[1, n_jobs - 1] += (
                timed(lambda model=model, shown=shown: [model.recognize([one]) for one in shown[:3]])[0] / 3
            )
        model.set_params(n_jobs=1)
    calls = "Six scenes", "One scene"
    rows = [
        [call, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"] for call, (one, two) in zip(calls, seconds, strict=True)
    ]
    print_table("A second core", ["In each call", "One core, s", "Two cores, s", "Ratio"], rows)


def tan_triggs(images):
    """Tan and Triggs's normalisation of lighting (2010), as rows of unit length."""
    bright = (images / 255) ** 0.2
    rows = (ndimage.gaussian_filter(bright, (0, 0.5, 0.5)) - ndimage.gaussian_filter(bright, (0, 1, 1))).reshape(
        len(images), -1
    )
    for cap in (np.inf, 10):
        rows /= np.mean(np.minimum(np.abs(rows), cap) ** 0.1, axis=1, keepdims=True) ** 10
    rows = np.tanh(rows / 10)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def lighting():
    images, labels, angles = yale()
    people, rows = np.unique(labels), []
    is_frontal, is_side, is_far = angles < 12.5, (angles > 26) & (angles < 52), (angles > 52) & (angles < 78)
    for title, group in (("All 20", people), ("The 10 that nothing was fitted on", people[TUNING_PEOPLE:])):
        is_in = np.isin(labels, group)
        train, side, far = is_in & is_frontal, is_in & is_side, is_in & is_far
        model = ObjectModel().fit(images[train], labels[train])
        found = [[one.label for one in some[:1]] for some in model.recognize(images[side])]
        nearest = labels[train][(tan_triggs(images[far]) @ tan_triggs(images[train]).T).argmax(axis=1)]
        unknown = []
        for left_out in np.array_split(group, 4):
            kept, asked = train & ~np.isin(labels, left_out), np.isin(labels, left_out) & (angles < 52)
            unknown += [not some for some in ObjectModel().fit(images[kept], labels[kept]).recognize(images[asked])]
        shares = (
            np.mean([one == [label] for one, label in zip(found, labels[side], strict=True)]),
            model.score(images[far], labels[far]),
            np.mean(nearest == labels[far]),
            np.mean(unknown),
        )
        rows.append([title, *(f"{100 * share:.1f}" for share in shares)])
    header = ["People", "`recognize`, 26–52°", "`predict`, 52–78°", "Tan–Triggs, 52–78°", "Other people called unknown"]
    print_table("Faces under changed light, %", header, rows)


if __name__ == "__main__":
    run_sections(finding, false_finds, cores, lighting)
