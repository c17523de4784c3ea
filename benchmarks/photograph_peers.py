"""The matcher's classical peers, both from OpenCV: SIFT with RANSAC, and masked template matching."""

import cv2
import numpy as np

from benchmarks.photograph_sets import overlaps, upright_box


def box_of(image):
    height, width = image.shape[:2]
    return np.float32([[0, 0], [width, 0], [width, height], [0, height]])


def without_repeats(scored, shape, most_overlap):
    """Of (score, label, corners) answers that overlap, the best."""
    kept, boxes = [], np.zeros((0, 4))
    for answer in sorted(scored, key=lambda one: -one[0]):
        box = upright_box(answer[2], shape)
        if not (overlaps(boxes, box) > most_overlap).any():
            kept, boxes = [*kept, answer], np.vstack([boxes, box])
    return kept


class Sift:
    """Scene features matched to each training picture's, repeated RANSAC, and a colour correlation to accept.

    RANSAC fits a similarity, which is grown to a homography. Matching from the scene lets it find many instances.
    """

    RATIO, FARTHEST, FEWEST, THUMBNAIL = 0.75, 280, 4, 16

    def __init__(self, images, labels, masks):
        self.sift, self.models = cv2.SIFT.create(), []
        for image, label, mask in zip(images, labels, masks, strict=True):
            points, descriptors = self._features(image, None if mask is None else mask.view(np.uint8))
            if len(points) >= self.FEWEST:
                self.models.append((image, label, mask, points, descriptors))

    def _features(self, image, mask=None):
        found, descriptors = self.sift.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), mask)
        return np.float32([one.pt for one in found]).reshape(-1, 2), descriptors

    def find(self, scene):
        """Scored answers, the best first."""
        points, descriptors = self._features(scene)
        scored = []
        for image, label, mask, own_points, own in self.models if len(points) else []:
            # Exact matching by one matrix product is faster here than OpenCV's brute force or FLANN.
            distances = np.square(own).sum(axis=1) - 2 * descriptors @ own.T
            rows, nearest, lengths = (
                np.arange(len(points)),
                distances.argmin(axis=1),
                np.square(descriptors).sum(axis=1),
            )
            best = distances[rows, nearest] + lengths
            distances[rows, nearest] = np.inf
            good = best < np.minimum(self.RATIO**2 * (distances.min(axis=1) + lengths), self.FARTHEST**2)
            for pose in self._poses(own_points[nearest[good]], points[good], box_of(image)):
                corners = cv2.perspectiveTransform(box_of(image)[None] - 0.5, pose)[0] + 0.5
                scored.append((self._likeness(image, mask, scene, pose), label, corners))
        return without_repeats(scored, scene.shape, 0.5)

    def _poses(self, sources, targets, box):
        failures = 0
        while len(sources) >= self.FEWEST and failures < 2:
            pose, inliers = cv2.estimateAffinePartial2D(sources, targets, ransacReprojThreshold=6, maxIters=1000)
            if pose is None or inliers.sum() < 3:
                return
            pose, inliers = np.vstack([pose, [0, 0, 1]]), inliers[:, 0] > 0
            size = np.sqrt(abs(np.linalg.det(pose))) * box.max()
            for _ in range(3 if size > 16 else 0):
                near = np.linalg.norm(cv2.perspectiveTransform(sources[None], pose)[0] - targets, axis=1) < 0.2 * size
                grown, agree = (
                    cv2.findHomography(sources[near], targets[near], cv2.RANSAC, 3)
                    if near.sum() >= 10
                    else (None, None)
                )
                if (
                    grown is None
                    or agree.sum() < 8
                    or not cv2.isContourConvex(cv2.perspectiveTransform(box[None], grown))
                ):
                    break
                pose = grown
                inliers[np.flatnonzero(near)[agree[:, 0] > 0]] = True
            is_plausible = size > 16 and len(np.unique(sources[inliers].round(), axis=0)) >= self.FEWEST
            failures = 0 if is_plausible else failures + 1
            if is_plausible:
                yield pose
            sources, targets = sources[~inliers], targets[~inliers]

    def _likeness(self, image, mask, scene, pose):
        size, flags = (self.THUMBNAIL,) * 2, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        to_scene = pose @ np.diag([image.shape[1] / 64, image.shape[0] / 64, 1])
        seen, inside = (
            cv2.warpPerspective(part, to_scene, (64, 64), flags=flags)
            for part in (scene, np.ones(scene.shape[:2], np.uint8))
        )
        own, seen, inside = (cv2.resize(part, size, interpolation=cv2.INTER_AREA) for part in (image, seen, inside))
        if mask is not None:
            inside &= cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_AREA)
        pair = [part[inside > 0].ravel() for part in (own, seen)]
        return float(np.corrcoef(*pair)[0, 1]) if inside.sum() > 20 and min(part.std() for part in pair) > 0 else 0.0


class TemplateMatching:
    """Masked normalised correlation of grey levels every 15°, at about 24 pixels. It is told the sizes to try."""

    SIDE, TURNS, PEAKS = 24, range(0, 360, 15), 60

    def __init__(self, images, labels, masks, sizes):
        """`sizes` are the least and the greatest side, in the scenes, of a square of an object's area."""
        count = 1 + round(3 * np.log2(sizes[1] / sizes[0]))
        self.zooms, self.templates = self.SIDE / np.geomspace(*sizes, count), []
        for image, label, mask in zip(images, labels, masks, strict=True):
            zoom = self.SIDE / np.sqrt(np.prod(image.shape[:2]))
            grey = cv2.resize(
                cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA
            )
            share = (
                np.ones(grey.shape)
                if mask is None
                else cv2.resize(mask * 1.0, grey.shape[::-1], interpolation=cv2.INTER_AREA)
            )
            inside = cv2.dilate((share > 0.3).view(np.uint8), np.ones((3, 3)))  # a plain shape is known by its outline
            for turn in self.TURNS:
                move = cv2.getRotationMatrix2D((0, 0), turn, 1)
                move[:, 2] -= (box_of(grey) @ move[:, :2].T).min(axis=0)
                corners = box_of(grey) @ move[:, :2].T + move[:, 2]
                size = np.ceil(corners.max(axis=0)).astype(int).tolist()
                turned = cv2.warpAffine(grey, move, size, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
                weights = cv2.warpAffine(inside, move, size).astype(np.float32)
                centred = weights * (turned - turned[weights > 0].mean())
                self.templates.append((label, centred / np.linalg.norm(centred), weights, corners))

    def find(self, scene):
        grey, scored = cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY), []
        for zoom in self.zooms:
            small = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA).astype(np.float32)
            small = cv2.copyMakeBorder(small - small.mean(), *[6] * 4, cv2.BORDER_REPLICATE)
            for label, centred, weights, corners in self.templates:
                if (np.array(weights.shape) <= small.shape).all():
                    pairs = (small, centred), (small, weights), (small * small, weights)
                    products, sums, squares = (cv2.matchTemplate(*pair, cv2.TM_CCORR) for pair in pairs)
                    scores = products / np.sqrt(np.maximum(squares - sums**2 / weights.sum(), 0) + 4 * weights.sum())
                    y, x = np.nonzero((scores > 0.5) & (scores == cv2.dilate(scores, np.ones((7, 7)))))
                    for at in np.argsort(-scores[y, x])[: self.PEAKS]:
                        scored.append(
                            (float(scores[y[at], x[at]]), label, (corners + np.array([x[at], y[at]]) - 6) / zoom)
                        )
        return without_repeats(sorted(scored, key=lambda one: -one[0])[:3000], scene.shape, 0.3)
