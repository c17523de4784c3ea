"""Fit the two small networks with which the matcher weighs its checks, and write them to `scorer.json`.

    python -m benchmarks.object_scorer

The matcher searches the practice scenes with the weights that it has, and everything that it rates becomes an
example. New weights change what it looks at, so this is done in rounds, and the examples of all rounds count.
"""

import json
from typing import NamedTuple
from unittest import mock

import numpy as np

from benchmarks.object_practice import lessons
from benchmarks.photograph_sets import NAMES, overlaps, upright_box
from sparsight._core.compute.runner import Runner
from sparsight.objects import framing
from sparsight.objects.matcher import contest, poses, scoring
from sparsight.objects.matcher.explain import Search
from sparsight.objects.matcher.index import Index
from sparsight.objects.matcher.scene import Scene

WRONG, UNCLEAR, RIGHT = 0, -1, 1
EASY_KEPT = 0.15  # the share of plainly wrong candidates that is kept, with a weight that makes up for the rest
RIVALS = 16
ROUNDS, MEMBERS, STEPS, NOISE = 3, 3, 800, 0.12
STRAINS = [scoring.SQUASH, scoring.PERSPECTIVE]
COST_OF_A_FALSE_FIND = 1.3  # beside a miss
WORTH_OF_REAL = 3
WEIGHT_DECAY = 1.5e-4


class Examples(NamedTuple):
    name: str
    cues: np.ndarray  # of candidates outside contests
    grades: np.ndarray
    weights: np.ndarray
    contests: list  # of (cues, grades, the winner's signs, the scene's number)


def grade(rated, index, classes, scene, is_rigid):
    """Whether each candidate is right, wrong, or too near a true object to say."""
    labels, grades = classes[index.views.classes[rated.views]], np.full(len(rated.views), WRONG)
    corners = poses.project(rated.poses, index.corners[rated.views]) + 0.5
    boxes = upright_box(corners, scene.pixels.shape)
    for one in scene.truth:
        if one.corners is None:
            return np.where(labels == one.label, RIGHT, WRONG)
        overlap = overlaps(boxes, upright_box(one.corners, scene.pixels.shape)) * (labels == one.label)
        fits, is_near = overlap > 0.62, overlap > 0.4
        if is_rigid:
            misses = [np.linalg.norm(corners - np.roll(one.corners, by, 0), axis=2).mean(axis=1) for by in (0, 2)]
            miss = np.min(misses, axis=0) / np.linalg.norm(one.corners[0] - one.corners[2])
            fits, is_near = fits & (miss < 0.08), is_near & (miss < 0.13)
        grades[is_near & (grades == WRONG)] = UNCLEAR
        grades[fits & (not one.ignored)] = RIGHT
    return grades


def events_of(search, is_framed):
    """Run a search, and return in order what it rated, its contests' verdicts, and the verdicts that it accepted."""
    events = []

    def noting(kind, function):
        def noted(*arguments, **options):
            result = function(*arguments, **options)
            events.append((kind, arguments[-1] if kind == "accepted" else result))
            return result

        return noted

    with (
        mock.patch.object(scoring, "rate", noting("rated", scoring.rate)),
        mock.patch.object(contest, "hold_contest", noting("contest", contest.hold_contest)),
        mock.patch.object(Search, "_without", noting("accepted", Search._without)),
    ):
        search.framed() if is_framed else search.everything()
    return events


def collect(lesson):
    classes, numbers = np.unique(lesson.labels, return_inverse=True)
    with Runner(1) as runner:
        index = Index(framing.frame_pictures(lesson.images, lesson.masks, np.arange(len(numbers)), numbers, runner)[0])
    rng, singles, contests = np.random.default_rng(0), [], []
    for number, scene in enumerate(lesson.scenes):
        is_framed = bool(scene.truth) and scene.truth[0].corners is None
        search, graded = Search(index, Scene(scene.pixels, index.views.in_colour), threshold=0), []
        for kind, event in events_of(search, is_framed):
            if kind == "accepted":  # from now on, a second answer for that object is wrong
                winner = event.rivals.take([0])
                left = [
                    one
                    for one in scene.truth
                    if grade(winner, index, classes, scene._replace(truth=[one]), False) == WRONG
                ]
                scene = scene._replace(truth=left)
            elif kind == "contest":
                grades = grade(event.rivals, index, classes, scene, lesson.is_rigid)
                contests.append((event.rivals.cues, grades, contest.signs(index, event), number))
            elif not is_framed:
                graded.append((event.cues, event.odds, grade(event, index, classes, scene, lesson.is_rigid)))
        cues, odds, grades = map(
            np.concatenate, zip((np.zeros((0, scoring.N_CUES), np.float32), [], []), *graded, strict=True)
        )
        is_easy = (grades == WRONG) & (odds < np.quantile([*odds, 0], 0.8))
        kept = (grades != UNCLEAR) & (odds > scoring.IMPOSSIBLE) & (~is_easy | (rng.random(len(grades)) < EASY_KEPT))
        singles.append((cues[kept], grades[kept], np.where(is_easy, 1 / EASY_KEPT, 1)[kept]))
    return Examples(lesson.name, *map(np.concatenate, zip(*singles, strict=True)), contests)


def train(inputs, n_hidden, n_outputs, loss_of):
    """The mean of several networks, as one: a single network has blind spots, and the search would find them."""
    members = [train_one(inputs, n_hidden, n_outputs, loss_of, seed) for seed in range(MEMBERS)]
    (lowest, *_), (highest, *_), first, first_biases, last, last_biases = zip(*members, strict=True)
    count = inputs.shape[1]
    last = np.vstack([sum(one[:count] for one in last), *(one[count:] for one in last)]) / MEMBERS
    parts = lowest, highest, np.hstack(first), np.hstack(first_biases), last, np.mean(last_biases, axis=0)
    return [part.astype(float).round(4).tolist() for part in parts]


def train_one(inputs, n_hidden, n_outputs, loss_of, seed):
    """Fit a network with Adam. Noise on its inputs and a pull on its weights keep it smooth between the examples."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    lowest, highest = np.quantile(inputs, [0.001, 0.999], axis=0).astype(np.float32)
    inputs = inputs.clip(lowest, highest)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.01
    standard, count = torch.from_numpy((inputs - mean) / spread), inputs.shape[1]
    first, last = torch.nn.Linear(count, n_hidden), torch.nn.Linear(count + n_hidden, n_outputs)
    optimiser = torch.optim.Adam([*first.parameters(), *last.parameters()], 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)

    def apply(rows):
        noisy = standard[rows] + NOISE * torch.randn(standard[rows].shape)
        return last(torch.cat([noisy, torch.tanh(first(noisy))], dim=-1))

    for _ in range(STEPS):
        optimiser.zero_grad()
        (loss_of(apply) + WEIGHT_DECAY * (4 * first.weight.square().sum() + last.weight.square().sum())).backward()
        optimiser.step()
        schedule.step()
        with torch.no_grad():  # few examples are slanted, so a slant may only ever count against a pose
            first.weight[:, STRAINS], last.weight[:, STRAINS] = 0, last.weight[:, STRAINS].clamp(max=0)
    into, into_biases, out, out_biases = (part.detach().numpy() for part in (*first.parameters(), *last.parameters()))
    direct = out[:, :count] / spread
    parts = (into / spread).T, into_biases - into @ (mean / spread), np.hstack([direct, out[:, count:]]).T
    return lowest, highest, *parts, out_biases - direct @ mean


def balanced(examples, counts):
    """A weight for each example, so that a lesson counts by the root of its size, and real photographs count more."""
    worth = np.array([WORTH_OF_REAL if one.name.removeprefix("half of ") in NAMES else 1 for one in examples])
    return np.repeat(worth / np.sqrt(np.maximum(counts, 1)), counts)


def fit_candidates(examples):
    """The odds learn right from wrong. The merits learn which of a contest's rivals is right."""
    import torch

    cues, grades, weights = (np.concatenate([one[part] for one in examples]) for part in (1, 2, 3))
    weights = weights * balanced(examples, [len(one.grades) for one in examples]) * np.where(grades == RIGHT, 2, 1)
    contests = [contest for one in examples for contest in one.contests]
    rivals, marks = (
        np.zeros((len(contests), RIVALS, scoring.N_CUES), np.float32),
        np.full((len(contests), RIVALS), UNCLEAR),
    )
    for row, (own, graded, *_) in enumerate(contests):
        rivals[row], marks[row, : len(graded)] = own[np.arange(RIVALS) % len(own)], graded[:RIVALS]
    chances = torch.from_numpy(balanced(examples, [len(one.contests) for one in examples]))
    weights, grades, marks = (torch.from_numpy(part) for part in (weights, grades.astype(np.float32), marks))

    def loss_of(apply):
        rows = torch.multinomial(weights, 4096, replacement=True)
        alone = torch.nn.functional.binary_cross_entropy_with_logits(apply(rows)[:, 0], grades[rows])
        rows = torch.multinomial(chances, 512, replacement=True)
        (odds, merits), graded = (
            apply(len(grades) + RIVALS * rows[:, None] + torch.arange(RIVALS)).unbind(2),
            marks[rows],
        )
        has_right, is_right, is_wrong = (graded == RIGHT).any(1), graded == RIGHT, graded == WRONG
        right, wrong = (merits.masked_fill(~which, -50).logsumexp(1) for which in (is_right, is_wrong))
        softplus = torch.nn.functional.softplus
        best_right, best_wrong = (odds.masked_fill(~which, -50).amax(1) for which in (is_right, is_wrong))
        together = 3 * softplus(wrong - right) + 0.1 * softplus(-best_right)
        return 3 * alone + torch.where(has_right, together, 0.1 * softplus(best_wrong)).mean()

    return train(np.vstack([cues, rivals.reshape(-1, scoring.N_CUES)]), 16, 2, loss_of)


def fit_winners(examples):
    import torch

    judged = [
        [one for one in lesson.contests if one[1][0] != UNCLEAR and one[2][scoring.N_CUES] > -20] for lesson in examples
    ]
    signs, grades = (
        np.array([one[part][: None if part == 2 else 1] for some in judged for one in some]) for part in (2, 1)
    )
    weights, grades = (
        torch.from_numpy(balanced(examples, [len(some) for some in judged])),
        torch.from_numpy(grades[:, 0] * 1.0),
    )
    weights *= torch.where(grades == WRONG, COST_OF_A_FALSE_FIND, 1)

    def loss_of(apply):
        rows = torch.multinomial(weights, 4096, replacement=True)
        return torch.nn.functional.binary_cross_entropy_with_logits(apply(rows)[:, 0], grades[rows])

    return train(signs, 12, 1, loss_of)


def save(name, parts):
    stored = json.loads(scoring.WEIGHTS.read_text()) if scoring.WEIGHTS.exists() else {}
    scoring.WEIGHTS.write_text(json.dumps(stored | {name: parts}) + "\n")
    scoring.networks.cache_clear()


def fit(examples):
    save("candidates", fit_candidates(examples))
    for one in examples:
        for cues, _, signs, _ in one.contests:
            if signs[scoring.N_CUES] > scoring.IMPOSSIBLE:  # the second network reads the new first one's odds
                signs[scoring.N_CUES] = scoring.forward(cues[:1])[0, 0]
    save("winners", fit_winners(examples))


if __name__ == "__main__":
    practice, gathered = list(lessons()), []
    for _ in range(ROUNDS):
        gathered += [collect(lesson) for lesson in practice]
        fit(gathered)
