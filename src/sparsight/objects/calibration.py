"""Fitting the weights that turn a search's cues into probabilities, on scenes whose own view is left out."""

from itertools import chain

import numpy as np
import scipy
from scipy import special

from sparsight._core import progress
from sparsight._core.compute.runner import Runner
from sparsight.objects import scenes
from sparsight.objects.hypotheses import USUAL, Calibration, Hypotheses
from sparsight.objects.search import Query, Searcher
from sparsight.objects.sight import Sight
from sparsight.objects.views import Views

_SCENES = 800
_CHUNK = 16
_KINDS = (0, 0, 0, 1, 2, 3, 1, 2)  # of practice scene; whole objects are the hardest to call unknown
_CUE_DOUBT = np.array([6.0, 1.0, 1.0, 1.0])  # how far each weight may stray from its usual value
_SIGN_DOUBT = np.array([2.0, 2.0, 2.0, 2.0, 1.0, 2.0, 100.0])


class _Rehearsal(Searcher):
    """Scenes are made in the views' frame, where every object is at level 0 and near the centre."""

    usual_levels = [0]  # noqa: RUF012
    wander = 0.0


def calibrate(searcher: Searcher, seen: Views, units: np.ndarray, seed: int, runner: Runner) -> Calibration:
    """`seen` are all the training views, and `units` the rows of those that have a unit."""
    rehearsal = _Rehearsal(**vars(searcher))
    unit_classes = searcher.views.classes
    counts, sizes = np.bincount(unit_classes), np.bincount(seen.classes)

    def rehearse(chunk: int) -> list[tuple[int, Hypotheses, Hypotheses]]:
        rng = np.random.default_rng([seed, 20, chunk])
        rows = rng.choice(len(seen.classes), _CHUNK, p=1 / sizes[seen.classes] / len(sizes))
        queries = []
        for index, row in enumerate(rows):
            own = seen.classes[row]
            kind, shift = _KINDS[index % len(_KINDS)], 4 * (index < _CHUNK // 2)
            scene = scenes.standard_scene(seen.pixels, seen.masks, seen.classes, row, kind, rng, shift)
            noise = rng.normal(0, max(rng.uniform(-0.15, 0.05), 0), scene.shape)
            sight = rehearsal.look((scene * rng.uniform(0.8, 1.2) + noise).clip(0, 1))
            queries.append(Query(sight, barred=np.flatnonzero(units == row) if counts[own] > 1 else None))
            # An unknown object is a known one whose class stays silent.
            if len(counts) > 1 and index % 8 < 7:
                queries.append(Query(sight, barred=np.flatnonzero(unit_classes == own)))
            else:
                queries.append(Query(_no_object(rehearsal, seen, rng)))
        found = rehearsal.search(queries)
        return list(zip(seen.classes[rows], found[::2], found[1::2], strict=True))

    chunks = range(min(_SCENES, 200 + 4 * len(seen.classes), 48 + 8 * len(seen.classes)) // _CHUNK)
    trials = list(chain(*progress.collect("Calibrating", runner.map(rehearse, chunks), len(chunks))))
    calibration = Calibration(_fit_cues([(number, found) for number, found, _ in trials]), USUAL.signs)

    def winner(found: Hypotheses) -> Hypotheses:
        return found.take([int(calibration.prominence(found, wide=False).argmax())])

    known = Hypotheses.join([winner(found) for _, found, _ in trials])
    unknown = Hypotheses.join([winner(found) for _, _, found in trials])
    is_right = known.classes == [number for number, _, _ in trials]
    weights = _fit_signs(known.signs[is_right | ~is_right.any()], unknown.signs)
    if np.median(counts) == 1:  # known scenes then show the stored view itself, and look more familiar than new ones
        weights[-1] -= min(float((unknown.signs @ weights).max()), 0)
    else:  # strangers can be more like a known object than the other classes are, so be as strict as costs little
        is_fair = np.resize(_KINDS, len(trials)) != 3
        weights[-1] -= np.clip(np.quantile(known.signs[is_fair] @ weights, 0.05), 0, 2.5)
    return calibration._replace(signs=weights)


def _no_object(searcher: Searcher, seen: Views, rng: np.random.Generator) -> Sight:
    """Familiar textures in no known shape: clutter, turned on its side."""
    rows = rng.integers(len(seen.classes), size=6)
    scene = np.rot90(scenes.clutter(seen.pixels[rows], seen.masks[rows], rng))
    return searcher.look(np.ascontiguousarray(scene))


def _fit_cues(trials: list[tuple[int, Hypotheses]]) -> np.ndarray:
    """Maximise the likelihood of the right class, where it was among the hypotheses at all."""
    trials = [(number, found) for number, found in trials if number in found.classes]
    longest = max((len(found.units) for _, found in trials), default=1)
    cues = np.zeros((len(trials), longest, len(USUAL.cues)))
    classes = np.full((len(trials), longest), -1)
    for row, (_, found) in enumerate(trials):
        cues[row, : len(found.units)], classes[row, : len(found.units)] = found.cues, found.classes
        cues[row, : len(found.units), 0] += found.placement
    is_right = classes == np.array([number for number, _ in trials])[:, None]
    same_class = classes[:, :, None] == classes[:, None, :]

    def loss(strays: np.ndarray) -> float:
        scores = cues @ (USUAL.cues + strays * _CUE_DOUBT)
        of_class = np.where(same_class, scores[:, None, :], -np.inf).max(axis=2)  # a class counts by its best view
        total = special.logsumexp(of_class, b=(classes >= 0) / same_class.sum(axis=2), axis=1)
        return float((total - np.where(is_right, scores, -np.inf).max(axis=1)).sum() + strays @ strays / 2)

    bounds = [(-1, None), (None, None), (-2, None), (0, None)]  # more evidence never counts against a class
    return USUAL.cues + scipy.optimize.minimize(loss, np.zeros(len(_CUE_DOUBT)), bounds=bounds).x * _CUE_DOUBT


def _fit_signs(known: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Logistic regression, held near the usual weights."""
    signs = np.vstack([known, -unknown])

    def loss(strays: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs @ (USUAL.signs + strays * _SIGN_DOUBT)
        slope = strays - special.expit(-margins) @ signs * _SIGN_DOUBT
        return strays @ strays / 2 - special.log_expit(margins).sum(), slope

    return USUAL.signs + scipy.optimize.minimize(loss, np.zeros(len(_SIGN_DOUBT)), jac=True).x * _SIGN_DOUBT
