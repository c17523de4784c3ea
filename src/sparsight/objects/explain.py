"""Questions about a scene, each answered by one or more searches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
    everywhere: Any = None  # the answer of a wide search, if one was made on the way to this one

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


def _first_to_account_for(searcher: Searcher, sight: Sight, rivals: Hypotheses, other: Hypotheses) -> int | None:
    """The first of the rivals that agrees with most of the pixels that the other one agrees with."""
    shape = sight.level(int(other.levels[0])).shape
    shown = drawing.shown_part(searcher, sight, other, shape)
    for rival in range(len(rivals.units)):
        if (shown & drawing.shown_part(searcher, sight, rivals.take([rival]), shape)).sum() >= 0.6 * shown.sum():
            return rival
    return None


def _take_away(searcher: Searcher, sight: Sight, found: Hypotheses) -> bool:
    """Leave an object's pixels out of later searches. Returns whether enough edges are left for another object."""
    numbers = searcher.all_levels(sight)
    finest = sight.level(numbers[-1])
    taken = drawing.shown_part(searcher, sight, found, finest.shape, generous=True)
    for number in numbers:
        level = sight.level(number)
        level.give_up(ndimage.binary_dilation(pictures.resize(taken, level.shape) > 0.3))
    return bool((finest.edges[2] > 2 * finest.seen.faint).sum() >= 100)


def main_objects(searcher: Searcher, sights: Sequence[Sight], usual_shape: np.ndarray) -> list[Answer]:
    """Look where the training pictures had their objects, and everywhere if that does not settle it."""
    answers = [_answer(searcher, found, False) for found in searcher.search([Query(sight) for sight in sights])]
    for index, sight in enumerate(sights):
        is_usual = np.abs(np.log(sight.shape / usual_shape)).max() < 0.15
        near = answers[index]
        if near.known >= (_LIKELY_THERE if is_usual else _SURELY_THERE):
            continue
        wide = _search_everywhere(searcher, sight)
        answers[index] = near._replace(everywhere=wide)
        wide = wide._replace(everywhere=wide)
        if near.known < (_NOTHING_THERE if is_usual else 0):
            if wide.known > max(near.known + 2, 0 if is_usual else -np.inf):
                answers[index] = wide
        # A faint object in the middle is not given up for a clear one beside it, unless that one accounts for it.
        elif wide.known > near.known + 1 and _first_to_account_for(searcher, sight, wide.best, near.best) == 0:
            answers[index] = wide
    return answers


def expected_objects(searcher: Searcher, sights: Sequence[Sight], classes: Sequence[int]) -> list[Answer]:
    """The best account of each picture by its expected class, wherever it lies."""

    def answer(*parts: Hypotheses) -> Answer:
        found = Hypotheses.join(list(parts))
        return _answer(searcher, found._replace(placement=0.2 * found.placement), True)

    queries = [Query(sight, expected=number) for sight, number in zip(sights, classes, strict=True)]
    near = searcher.search(queries)
    answers = list(map(answer, near))
    unsure = [index for index, one in enumerate(answers) if one.known < _SURELY_THERE]
    for index, wide in zip(unsure, searcher.search([queries[at]._replace(wide=True) for at in unsure]), strict=True):
        answers[index] = answer(near[index], wide)
    return answers


def presence(searcher: Searcher, sight: Sight, expected: Answer) -> float:
    """Log-odds that the expected object is there: it must fit, and no other class may fit the same pixels better.

    This may take pixels away from `sight`.
    """
    best, calibration = expected.best, searcher.calibration
    barred = np.flatnonzero(searcher.views.classes == best.classes[0])
    if expected.known < _NOTHING_THERE or len(barred) == len(searcher.views.classes):
        return expected.known
    is_near = best.levels[0] in searcher.usual_levels and best.placement[0] > -0.05
    rivals = searcher.search([Query(sight, wide=not is_near, barred=barred)])[0]
    leads = calibration.merit(rivals) - calibration.merit(best)
    strongest = np.argsort(-leads)[:4]
    strongest = strongest[leads[strongest] > -expected.known - 4]  # the others would hardly change the odds
    rival = _first_to_account_for(searcher, sight, rivals.take(strongest), best) if len(strongest) else None
    if rival is not None:
        return -float(np.logaddexp(-expected.known, leads[strongest[rival]]))
    # A known object in front may be what hides the rest of it.
    front = _answer(searcher, rivals, True)
    if expected.known < 0 < front.known and _take_away(searcher, sight, front.best):
        return max(expected.known, expected_objects(searcher, [sight], best.classes.tolist())[0].known)
    return expected.known


def all_objects(searcher: Searcher, sight: Sight, first: Answer) -> list[Answer]:
    """Known objects one after another, each taking its pixels away from the search for the next."""
    objects: list[Answer] = []
    answer = first if first.known > 0 else first.everywhere or _search_everywhere(searcher, sight)
    for _ in range(MAX_OBJECTS):
        if answer.known <= 0:
            break
        # What a view left unexplained of its own object is not a second one.
        if not any(
            _same_place(other.best, answer.best)[0] and other.best.classes == answer.best.classes for other in objects
        ):
            objects.append(answer)
        if not _take_away(searcher, sight, answer.best):
            break
        answer = _search_everywhere(searcher, sight)
    return objects
