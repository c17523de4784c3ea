"""Deciding what lies at one place: every view gets its chance there, and the best two classes meet pixel by pixel."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import special

from sparsight.objects import pictures
from sparsight.objects.matcher import poses, scoring
from sparsight.objects.matcher.features import edge_energy
from sparsight.objects.matcher.index import ONLY_VIEW, Index
from sparsight.objects.matcher.poses import Candidates, are_at
from sparsight.objects.matcher.refine import AFFINE, SIMILARITY, STIFF, SUPPLE, climb, snap
from sparsight.objects.matcher.scene import Patch, Scene
from sparsight.objects.matcher.scoring import Rated
from sparsight.objects.matcher.verify import PIXEL_SUPPORT, SHOWN_COSINE, check
from sparsight.objects.pictures import FRAME

_SHORTLISTED, _SHORTLISTED_PER_CLASS = 32, 10  # views whose pose is refined
_CHECKED, _CHECKED_PER_CLASS = 10, 3  # of those, the ones that are checked
_OPEN_REACH, _LOCATED_REACH = 2, 1  # cells by which the shortlist shifts each view
_COARSE_STEPS, _FINE_STEPS, _REACHES = np.array([2.0]), np.array([1.0]), np.array([2, 1])
_NEAR, _COST_BEYOND = 10, 0.012  # frame pixels from the centre, and the log-odds for each squared pixel further out
_UNCHECKED_DOUBT = 8.0  # log-odds between the winner and all the classes that never reached the check
_DUEL_BLUR, _CLEAR_WIN = 1.5, 0.2
_BESIDE, _FEW_EDGES = np.ones((11, 11), np.uint8), 15.0
_FINALISTS, _ALIKE_SUPPORT, _ALIKE_COSINE = 4, 0.2, 0.8
_FINE_REACHES = np.array([2, 1])


class Verdict(NamedTuple):
    """The candidates for one place, the best first."""

    rivals: Rated
    classes: np.ndarray
    evidence: np.ndarray  # (rivals, FRAME, FRAME)
    edges: np.ndarray  # the energy of the free edges around the place
    to_scene: np.ndarray  # from those
    usual: np.ndarray | None  # the pose of the training pictures' objects, if the contest was held there

    @property
    def pose(self) -> np.ndarray:
        return self.rivals.poses[0]

    @property
    def view(self) -> int:
        return int(self.rivals.views[0])

    @property
    def number(self) -> int:
        return int(self.classes[0])

    def take(self, rows: np.ndarray) -> "Verdict":
        return self._replace(rivals=self.rivals.take(rows), classes=self.classes[rows], evidence=self.evidence[rows])

    def probabilities(self, n_classes: int) -> np.ndarray:
        """Of each class, given that a known object is there. A class counts by its best view."""
        merits = self.rivals.merits
        scores = np.full(n_classes, min(merits[-1], merits[0] - _UNCHECKED_DOUBT) - np.log(n_classes))
        np.maximum.at(scores, self.classes, merits)
        return special.softmax(scores)


def hold_contest(
    index: Index,
    scene: Scene,
    pose: np.ndarray,
    free: np.ndarray,
    entrants: Candidates = poses.NO_CANDIDATES,
    *,
    is_framed: bool = False,
    allowed: np.ndarray | None = None,
) -> Verdict:
    """Try the views near `pose`, beside the `entrants` that led there.

    `is_framed` says that this is where the training pictures have their objects. `allowed` says which views may be
    shortlisted.
    """
    patch, templates, classes = scene.straightened(pose, FRAME, free), index.templates(), index.views.classes
    reach = _LOCATED_REACH if len(entrants.views) else _OPEN_REACH
    usual, found = pose if is_framed else None, _promising(index, patch, reach, is_framed, allowed)
    found = Candidates.join([found, Candidates(entrants.views, poses.inverse(patch.to_scene) @ entrants.poses)])
    placed = snap(
        templates.points, found.views, found.poses, patch.layer.gradient, _REACHES, STIFF if is_framed else SUPPLE
    )
    checked = check(templates, found.views, placed, patch.layer, patch.free, keep=True)
    in_scene = Candidates(found.views, patch.to_scene @ placed)
    rated = scoring.rate(in_scene, checked.measures, usual=usual)
    verdict = Verdict(rated, classes[found.views], checked.evidence, edge_energy(patch.layer), patch.to_scene, usual)
    rows = rated.distinct()
    return _settled(index, scene, free, verdict.take(rows[np.argsort(-rated.merits[rows], kind="stable")]))


def _settled(index: Index, scene: Scene, free: np.ndarray, verdict: Verdict) -> Verdict:
    """If look-alikes fit about equally, the pixels where they differ decide, at the finest shared resolution."""
    rivals, rows = verdict.rivals, np.sort(np.unique(verdict.classes, return_index=True)[1])
    support, cosines = rivals.cues[rows, PIXEL_SUPPORT], rivals.cues[rows, SHOWN_COSINE]
    rows = rows[
        (np.abs(support - support[0]) < _ALIKE_SUPPORT)
        & (cosines > _ALIKE_COSINE)
        & are_at(rivals.poses[rows], verdict.pose)
    ]
    if len(rows := rows[:_FINALISTS]) < 2 or rows[0] > 0:
        return verdict
    evidence, placed, merits = verdict.evidence.copy(), rivals.poses.copy(), rivals.merits.copy()
    if sides := min((index.fine_sides(view, verdict.pose) for view in rivals.views[rows].tolist()), key=len):
        patch = scene.straightened(verdict.pose, sides[-1], free)
        for row in rows:
            template, start = (
                index.fine_template(int(rivals.views[row]), sides[-1]),
                poses.inverse(patch.to_scene) @ placed[row],
            )
            pose = snap(template.points, ONLY_VIEW, start[None], patch.layer.gradient, _FINE_REACHES, SUPPLE)
            odds = check(template, ONLY_VIEW, pose, patch.layer, patch.free, keep=True).evidence[0]
            evidence[row], placed[row] = pictures.resize(odds, (FRAME, FRAME)), patch.to_scene @ pose[0]
    verdict, champion = verdict._replace(rivals=rivals._replace(poses=placed), evidence=evidence), 0
    for row in rows[1:]:
        champion = row if duel(verdict, row, champion)[0] > _CLEAR_WIN else champion
    merits[champion] = merits[0]
    for row in rows[rows != champion]:
        lead = _UNCHECKED_DOUBT * max(duel(verdict, champion, row)[0], _CLEAR_WIN / 2)
        own = verdict.classes == verdict.classes[row]
        merits[own] += merits[champion] - lead - merits[row]
    return verdict._replace(rivals=verdict.rivals._replace(merits=merits)).take(np.argsort(-merits, kind="stable"))


def _promising(index: Index, patch: Patch, reach: int, is_framed: bool, allowed: np.ndarray | None) -> Candidates:
    """The few views that best pass the matched filters and then the climb."""
    points, classes, gradient = index.templates().points, index.views.classes, patch.layer.gradient
    found, responses = index.shortlist.propose(patch.layer, reach)
    if allowed is not None:
        found, responses = found.take(allowed), responses[allowed]
    responses = np.maximum(responses - responses.mean() * (len(responses) > _SHORTLISTED), 0) + 1
    best = _best(responses, classes[found.views], _SHORTLISTED, _SHORTLISTED_PER_CLASS)
    views = found.views[best]
    placed, promise = climb(points, views, found.poses[best], gradient, _COARSE_STEPS, SIMILARITY)
    beyond = np.hypot(*(placed[:, :2, 2] - (gradient.shape[1] - 1) / 2).T) - _NEAR
    promise *= responses[best] * np.exp(-_COST_BEYOND * np.maximum(beyond, 0) ** 2)
    kept = _best(promise, classes[views], _CHECKED, _CHECKED_PER_CLASS)
    return Candidates(
        views[kept],
        climb(points, views[kept], placed[kept], gradient, _FINE_STEPS, SIMILARITY if is_framed else AFFINE)[0],
    )


def _best(scores: np.ndarray, classes: np.ndarray, count: int, per_class: int) -> np.ndarray:
    """The positions of the `count` best scores. A class gets more than `per_class` only if there is room."""
    order = np.argsort(-scores)[: 8 * count]
    taken: dict[int, int] = {}
    is_surplus = []
    for number in classes[order].tolist():
        taken[number] = taken.get(number, 0) + 1
        is_surplus.append(taken[number] > per_class)
    return order[np.argsort(is_surplus, kind="stable")[:count]]


def duel(verdict: Verdict, row: int, rival: int) -> tuple[float, float]:
    """How one candidate fares against a rival, on the pixels where their evidence differs.

    Returns its share of the differences (from −1 to 1), and its share of all the evidence for either.
    """
    to_pixels, placed = poses.filling(FRAME), verdict.rivals.poses
    to_rival = to_pixels @ poses.inverse(placed[rival]) @ placed[row] @ poses.inverse(to_pixels)
    both = verdict.evidence[row], poses.pull(verdict.evidence[rival], to_rival, (FRAME, FRAME))
    own, other = (np.maximum(cv2.GaussianBlur(one, (0, 0), _DUEL_BLUR), 0) for one in both)
    lead = own - other
    return float((lead * np.abs(lead)).sum() / ((lead * lead).sum() + 1)), float(lead.sum() / (own.sum() + 1))


def signs(index: Index, verdict: Verdict) -> np.ndarray:
    """What decides whether the winner is a known object: its own odds, and how clearly it beats the other classes.

    Something unknown that resembles several classes, such as a new face, fits them all about equally.
    """
    others = np.flatnonzero(verdict.classes != verdict.number)
    rivals, (share, margin) = verdict.rivals, duel(verdict, 0, others[0]) if len(others) else (1, 1)
    lead = min(rivals.merits[0] - rivals.merits[others[0]], _UNCHECKED_DOUBT) if len(others) else _UNCHECKED_DOUBT
    return np.array(
        [*rivals.cues[0], rivals.odds[0], lead, share, margin, len(others) > 0, *_context(index, verdict)], np.float32
    )


def _context(index: Index, verdict: Verdict) -> list[float]:
    """What the winner leaves unexplained within it, beside it and further off, and how many views its class has.

    In a bare picture, or with a view for every few degrees, there is little excuse for a poor match.
    """
    to_patch = poses.inverse(verdict.to_scene) @ verdict.pose @ poses.inverse(poses.filling(FRAME))
    edges = poses.pull(verdict.edges, to_patch, (FRAME, FRAME))
    inside = index.templates().regions[verdict.view].reshape(FRAME, FRAME)
    is_inside, is_near = inside > 0, cv2.dilate(inside, _BESIDE) > 0
    explained = float(edges[verdict.evidence[0] > 0].sum()) + _FEW_EDGES
    within, beside = float(edges[is_inside].sum()), float(edges[is_near & ~is_inside].sum())
    further = float(verdict.edges.sum()) - within - beside
    unexplained = np.maximum([within + _FEW_EDGES - explained, beside, further], 0) + _FEW_EDGES
    return [*np.log(unexplained / explained), np.log(np.count_nonzero(index.views.classes == verdict.number))]
