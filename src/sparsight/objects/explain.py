"""Questions about a scene, each answered by one or more searches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from sparsight.objects import drawing, pictures
from sparsight.objects.hypotheses import Hypotheses
from sparsight.objects.search import Query, Searcher
from sparsight.objects.sight import Sight

MAX_OBJECTS = 20
_NOTHING_THERE, _LIKELY_THERE, _SURELY_THERE = -8.0, -0.5, 4.0  # log-odds


class Answer(NamedTuple):
    """Hypotheses with their prominence, the most prominent first."""

    found: Hypotheses
    prominence: np.ndarray
    known: float  # the first one's log-odds of being a known object

    @property
    def best(self) -> Hypotheses:
        return self.found.take([0])

    def proba(self, n_classes: int) -> np.ndarray:
        """A class counts by its best view. Those that never reached the check share a little doubt."""
        scores = np.full(n_classes, min(self.prominence[-1], self.prominence[0] - 8) - np.log(n_classes))
        np.maximum.at(scores, self.found.classes, self.prominence)
        return special.softmax(scores)

    def proba_here(self, n_classes: int) -> np.ndarray:
        """The same among the hypotheses that lie where the first one does; the others are about other objects."""
        here = _same_place(self.best, self.found)
        return Answer(self.found.take(here), self.prominence[here], self.known).proba(n_classes)


def _same_place(one: Hypotheses, others: Hypotheses) -> np.ndarray:
    places = (others.poses[:, :2] + 0.5) * 2 ** ((one.levels - others.levels[:, None]) / 3)
    return np.hypot(*(places - one.poses[:, :2] - 0.5).T) < 12


def _answer(searcher: Searcher, found: Hypotheses, wide: bool) -> Answer:
    prominence = searcher.calibration.prominence(found, wide)
    order = np.argsort(-prominence, kind="stable")
    return Answer(found.take(order), prominence[order], float(searcher.calibration.known(found)[order[0]]))


def _search_everywhere(searcher: Searcher, sight: Sight) -> Answer:
    return _answer(searcher, searcher.search([Query(sight, wide=True)])[0], True)


def _accounts_for(searcher: Searcher, sight: Sight, rival: Hypotheses, other: Hypotheses) -> bool:
    """Whether the rival agrees with most of the pixels that the other one agrees with."""
    shape = sight.level(int(other.levels[0])).shape
    shown = drawing.shown_part(searcher, sight, other, shape)
    return bool((shown & drawing.shown_part(searcher, sight, rival, shape)).sum() >= 0.6 * shown.sum())


def main_objects(searcher: Searcher, sights: Sequence[Sight], usual_shape: np.ndarray) -> list[Answer]:
    """Look where the training pictures had their objects, and everywhere if that does not settle it."""
    answers = [_answer(searcher, found, False) for found in searcher.search([Query(sight) for sight in sights])]
    for index, sight in enumerate(sights):
        is_usual = np.abs(np.log(sight.shape / usual_shape)).max() < 0.15
        near = answers[index]
        if near.known >= (_LIKELY_THERE if is_usual else _SURELY_THERE):
            continue
        wide = _search_everywhere(searcher, sight)
        if near.known < (_NOTHING_THERE if is_usual else 0):
            if wide.known > max(near.known + 2, 0 if is_usual else -np.inf):
                answers[index] = wide
        # A faint object in the middle is not given up for a clear one beside it, unless that one accounts for it.
        elif wide.known > near.known + 1 and _accounts_for(searcher, sight, wide.best, near.best):
            answers[index] = wide
    return answers


def expected_objects(searcher: Searcher, sights: Sequence[Sight], classes: Sequence[int]) -> list[Answer]:
    """The best account of each picture by its expected class, wherever it lies."""
    queries = [
        Query(sight, wide, int(number)) for sight, number in zip(sights, classes, strict=True) for wide in (False, True)
    ]
    found = searcher.search(queries)
    answers = []
    for near, wide in zip(found[::2], found[1::2], strict=True):
        both = Hypotheses.join([near, wide])
        answers.append(_answer(searcher, both._replace(placement=0.2 * both.placement), True))
    return answers


def presence(searcher: Searcher, sight: Sight, expected: Answer) -> float:
    """Log-odds that the expected object is there: it must fit, and no other class may fit the same pixels better."""
    best = expected.best
    barred = np.flatnonzero(searcher.views.classes == best.classes[0])
    if expected.known < 2 * _NOTHING_THERE or len(barred) == len(searcher.views.classes):
        return expected.known
    is_near = best.levels[0] in searcher.usual_levels and best.placement[0] > -0.05
    rivals = searcher.search([Query(sight, wide=not is_near, barred=barred)])[0]
    leads = searcher.calibration.merit(rivals) - searcher.calibration.merit(best)
    for rival in np.argsort(-leads)[:4].tolist():
        if _accounts_for(searcher, sight, rivals.take([rival]), best):
            return -float(np.logaddexp(-expected.known, leads[rival]))
    return expected.known


def all_objects(searcher: Searcher, sight: Sight, first: Answer) -> list[Answer]:
    """Known objects one after another, each taking its pixels away from the search for the next."""
    objects: list[Answer] = []
    answer = first
    if answer.known <= 0:
        answer = _search_everywhere(searcher, sight)
    numbers = searcher.all_levels(sight)
    for _ in range(MAX_OBJECTS):
        if answer.known <= 0:
            break
        # What a view left unexplained of its own object is not a second one.
        if not any(
            _same_place(other.best, answer.best)[0] and other.best.classes == answer.best.classes for other in objects
        ):
            objects.append(answer)
        finest = sight.level(numbers[-1])
        taken = drawing.shown_part(searcher, sight, answer.best, finest.shape, generous=True)
        for number in numbers:
            level = sight.level(number)
            level.give_up(ndimage.binary_dilation(pictures.resize(taken, level.shape) > 0.3))
        if (finest.edges[2] > 2 * finest.seen.faint).sum() < 100:  # too few edges are left for another object
            break
        answer = _search_everywhere(searcher, sight)
    return objects
