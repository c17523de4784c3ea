"""Explaining a scene: the likeliest candidate is decided first, and takes its pixels away from the others."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sparsight.objects.matcher import contest, poses, scoring
from sparsight.objects.matcher.contest import Verdict
from sparsight.objects.matcher.features import GRADIENT_UNIT
from sparsight.objects.matcher.index import Index
from sparsight.objects.matcher.poses import Candidates, are_at
from sparsight.objects.matcher.propose import Mapper, look_closely, propose
from sparsight.objects.matcher.scene import Scene
from sparsight.objects.matcher.scoring import Rated
from sparsight.objects.matcher.verify import FREE
from sparsight.objects.pictures import FRAME

MAX_OBJECTS = 2000
_WORTH_A_CONTEST, _HOPELESS = 1.0, 5.0  # log-odds below the threshold
_PATIENCE = 16  # contests in a row that find nothing
_ENTRANTS = 3
_SAME_TURN = 0.35  # radians
_MOSTLY_FREE, _MOSTLY_SAME, _MOSTLY_WITHIN, _LEFT_OVER = 0.85, 0.6, 0.75, 0.4
_CLOSING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
_GENEROUS_BLUR, _GENEROUS_ODDS, _MOST_ODDS = 2.5, -0.3, 2
_EDGES_OF_AN_OBJECT, _STRONG_EDGE = 100, 2 * GRADIENT_UNIT  # pixels, and a gradient
_LARGE = 0.7  # of the picture
_TOWARDS_THE_REST = 0.65  # of the way from the centre
_USUAL_SHAPE = 0.15  # |log| of the ratio to the training pictures' height and width
_NOTHING_THERE, _LIKELY_THERE, _SURELY_THERE = -7.0, -0.5, 3.0  # log-odds


class Finding(NamedTuple):
    verdict: Verdict
    odds: float  # the log-odds that the verdict's winner is there


class Explanation(NamedTuple):
    found: list[Finding]  # the most prominent first
    guess: Finding  # the first of those, or else the best that was refused
    free: np.ndarray  # the map of what they leave


@dataclass(frozen=True)
class Search:
    """The questions that can be asked about one scene."""

    index: Index
    scene: Scene
    threshold: float  # the log-odds above which an object is found
    mapper: Mapper = map

    @property
    def usual_pose(self) -> np.ndarray:
        """The frame lies on the whole picture, as it does on a training picture that its object fills."""
        return poses.centred(self.scene.shape, max(self.scene.shape) / FRAME)

    def framed(self, allowed: np.ndarray | None = None) -> Finding:
        """The best account of the picture as one object near its centre."""
        free = self.scene.all_free()
        return self._judged(
            contest.hold_contest(self.index, self.scene, self.usual_pose, free, is_framed=True, allowed=allowed)
        )

    def everything(self, framed: Finding | None = None) -> Explanation:
        """Every known object."""
        framed, free, found = framed or self.framed(), self.scene.all_free(), []
        if framed.odds > self.threshold:
            found, free = [framed], self._without(free, framed.verdict)
            if self._middle_of_the_rest(free) is None:
                return Explanation(found, framed, free)
        pool = propose(self.index, self.scene, mapper=self.mapper)
        pool = self._after(pool, framed.verdict, free) if found else self._unless_framed(pool, framed)
        pool, refused, failures = self._hopeful(pool), [framed], 0
        while len(pool.odds) and failures < _PATIENCE and len(found) < MAX_OBJECTS:
            # The likeliest candidate always has its contest, so that there is a best guess.
            if pool.odds.max() < self.threshold - _WORTH_A_CONTEST and (found or failures):
                break
            finding, pool = self._decide_likeliest(pool, free)
            if finding.odds > self.threshold and not self._repeats(finding.verdict, found):
                found, free, failures = [*found, finding], self._without(free, finding.verdict), 0
                pool = self._hopeful(self._after(pool, finding.verdict, free))
            else:
                refused, failures = [*refused, finding], failures + 1
        # Behind an object that fills much of the picture, too little of another may show for it to be proposed.
        while (
            found and poses.scales(found[-1].verdict.pose) > _LARGE * self.usual_pose[0, 0] and len(found) < MAX_OBJECTS
        ):
            if (pose := self._middle_of_the_rest(free)) is None:
                break
            finding = self._judged(contest.hold_contest(self.index, self.scene, pose, free))
            if finding.odds <= self.threshold or self._repeats(finding.verdict, found):
                break
            found, free = [*found, finding], self._without(free, finding.verdict)
        return Explanation(found, found[0] if found else max(refused, key=lambda one: one.odds), free)

    def most_prominent(self, usual_shape: np.ndarray) -> tuple[Finding, Explanation | None]:
        """The object in the middle of a picture like the training pictures, or else the likeliest anywhere.

        Also returns the whole scene's explanation, if that was needed.
        """
        framed = self.framed()
        sides = np.array([*self.scene.shape, FRAME * np.median(self.index.views.zooms)])  # the views were not cut out
        is_usual = np.abs(np.log(sides / [*usual_shape, usual_shape.max()])).max() < _USUAL_SHAPE
        if framed.odds > (_LIKELY_THERE if is_usual else _SURELY_THERE):
            return framed, None
        explained = self.everything(framed)
        if not is_usual:
            return explained.guess, explained
        # A faint object in the middle is not given up for a clear one beside it, unless that one accounts for it.
        for other in explained.found:
            if framed.odds < _NOTHING_THERE or self._accounts_for(other.verdict, framed.verdict):
                return other, explained
        return framed, explained

    def expected(self, number: int, explained: Explanation | None = None) -> Finding:
        """The best account by one class, wherever it lies, with the odds that it is there and is no other class."""
        allowed = self.index.views.classes == number
        framed = self.framed()
        if framed.verdict.number == number and framed.odds > self.threshold:
            return framed
        explained = explained or self.everything(framed)
        for finding in explained.found:
            if finding.verdict.number == number:
                return finding
        if explained.found and (pose := self._middle_of_the_rest(explained.free)) is not None:
            near = contest.hold_contest(self.index, self.scene, pose, explained.free, allowed=allowed)
        else:
            near = self.framed(allowed).verdict
        pool = propose(self.index, self.scene, number, self.mapper)
        pool = look_closely(self.index, self.scene, pool.candidates, explained.free, refine=False)
        entrants = [
            near.rivals.take([0]).candidates,
            *([pool.take([0]).candidates] if (pool.odds > scoring.IMPOSSIBLE).any() else []),
        ]
        tried = [self._against_all(one, explained.free, number) for one in entrants]
        return max(tried, key=lambda one: one.odds)

    def _against_all(self, entrant: Candidates, free: np.ndarray, number: int) -> Finding:
        verdict = contest.hold_contest(self.index, self.scene, entrant.poses[0], free, entrant)
        verdict = verdict.take(np.argsort(verdict.classes != number, kind="stable"))
        finding = self._judged(verdict)
        lead = verdict.rivals.merits[0] - verdict.rivals.merits.max()
        return finding._replace(odds=min(finding.odds, lead) if lead < 0 else finding.odds)

    def _judged(self, verdict: Verdict) -> Finding:
        return Finding(verdict, scoring.known_odds(contest.signs(self.index, verdict)))

    def _decide_likeliest(self, pool: Rated, free: np.ndarray) -> tuple[Finding, Rated]:
        """Hold the contest at the likeliest candidate's place. Returns its result and the candidates that are left."""
        pose = pool.poses[pool.odds.argmax()]
        here = np.flatnonzero(are_at(pool.poses, pose))
        here = here[np.argsort(-pool.odds[here], kind="stable")]
        firsts = np.sort(np.unique(self.index.views.classes[pool.views[here]], return_index=True)[1])
        entrants = here[np.union1d(np.arange(min(_ENTRANTS, len(here))), firsts[:_ENTRANTS])]  # also each class's best
        verdict = contest.hold_contest(self.index, self.scene, pose, free, pool.take(entrants).candidates)
        finding, is_left = self._judged(verdict), np.ones(len(pool.odds), bool)
        is_left[here if finding.odds <= self.threshold else here[0]] = False
        return finding, pool.take(is_left)

    def _hopeful(self, pool: Rated) -> Rated:
        """Without the candidates that stand no chance, even once what covers them is known."""
        least = min(self.threshold - _HOPELESS, pool.odds.max(initial=scoring.IMPOSSIBLE))
        return pool.take((pool.odds >= least) & (pool.odds > scoring.IMPOSSIBLE))

    def _unless_framed(self, pool: Rated, framed: Finding) -> Rated:
        """Without the candidates that the framed contest has already refused."""
        turns = np.angle(poses.likeness_to_similarity(pool.poses)[0])
        is_tried = are_at(pool.poses, framed.verdict.pose) & (np.abs(turns) < _SAME_TURN)
        return pool.take(~(is_tried & (pool.views == framed.verdict.view)))

    def _after(self, pool: Rated, winner: Verdict, free: np.ndarray) -> Rated:
        """The candidates, with those that the winner overlaps checked again on what it leaves free."""
        is_near = self._may_overlap(pool, winner)
        again, rest = pool.take(is_near), pool.take(~is_near)
        is_same = are_at(again.poses, winner.pose) & (again.views == winner.view)
        turns = poses.likeness_to_similarity(again.poses)[0] / poses.likeness_to_similarity(winner.pose)[0]
        again = again.take(~(is_same & (np.abs(np.angle(turns)) < _SAME_TURN)))
        return Rated.join([rest, look_closely(self.index, self.scene, again.candidates, free, refine=False)])

    def _may_overlap(self, pool: Rated, winner: Verdict) -> np.ndarray:
        corners = poses.project(pool.poses, self.index.corners[pool.views])
        own = poses.project(winner.pose, self.index.corners[winner.view])
        return ((corners.max(axis=1) > own.min(axis=0)) & (corners.min(axis=1) < own.max(axis=0))).all(axis=1)

    def _repeats(self, verdict: Verdict, found: list[Finding]) -> bool:
        """What a view left unexplained of its own object is not a second one."""
        if verdict.rivals.cues[0, FREE] > _MOSTLY_FREE:
            return False
        own = self._hull(verdict)
        for other in (one.verdict for one in found):
            hull = self._hull(other)
            shared, areas = cv2.intersectConvexConvex(own, hull)[0], (cv2.contourArea(own), cv2.contourArea(hull))
            if shared > (_MOSTLY_SAME * min(areas) if other.number == verdict.number else _MOSTLY_WITHIN * areas[0]):
                return True
        return False

    def _hull(self, verdict: Verdict) -> np.ndarray:
        return cv2.convexHull(poses.project(verdict.pose, self.index.outline(verdict.view)[4:]).astype(np.float32))

    def _without(self, free: np.ndarray, verdict: Verdict) -> np.ndarray:
        """A new map, on which the pixels that the verdict's winner explains are taken."""
        agrees = cv2.GaussianBlur(verdict.evidence[0].clip(-_MOST_ODDS, _MOST_ODDS), (0, 0), _GENEROUS_BLUR)
        shown = ((agrees > _GENEROUS_ODDS) & self.index.views.masks[verdict.view]).view(np.uint8)
        shown = cv2.morphologyEx(shown, cv2.MORPH_CLOSE, _CLOSING) & self.index.views.masks[verdict.view]
        outlines, _ = cv2.findContours(shown, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        to_map = poses.resizing(self.scene.shape, free.shape) @ verdict.pose @ poses.inverse(poses.filling(FRAME))
        polygons = [
            np.rint(poses.project(to_map, outline[:, 0])).clip(-1e4, 1e4).astype(np.int32) for outline in outlines
        ]
        return cv2.fillPoly(free.copy(), polygons, (0,)) if polygons else free

    def _middle_of_the_rest(self, free: np.ndarray) -> np.ndarray | None:
        """The usual pose, moved towards the edges that are still free. None if they are too few to be an object."""
        gradient, pose = self.scene.layer(0).gradient, self.usual_pose
        is_free = cv2.resize(cv2.erode(free, np.ones((5, 5))), gradient.shape[:0:-1], interpolation=cv2.INTER_NEAREST)
        edges = cv2.moments(is_free * (np.abs(gradient).max(axis=0) > _STRONG_EDGE), binaryImage=True)
        if edges["m00"] < _EDGES_OF_AN_OBJECT:
            return None
        middle = np.array([edges["m10"], edges["m01"]]) / edges["m00"] / self.scene.zooms[0]
        pose[:2, 2] += np.rint(_TOWARDS_THE_REST * (middle - pose[:2, 2]))
        return pose

    def _accounts_for(self, verdict: Verdict, other: Verdict) -> bool:
        """Whether the first explains most of the pixels that speak for the other."""
        free = self._without(self.scene.all_free(), verdict)
        to_map = poses.resizing(self.scene.shape, free.shape) @ other.pose @ poses.inverse(poses.filling(FRAME))
        support = np.maximum(other.evidence[0], 0)
        return bool(support[poses.pull(free, to_map, support.shape) > 127].sum() < _LEFT_OVER * support.sum())
