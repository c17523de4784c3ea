"""What a model says about each cause and group in the user's own terms. Together they are its *units*, causes first.

A *feature* is a statement about a row: that a yes/no column is yes, that a category has some level, or that an ordered
column or a count reaches some level. There is one for each outcome of `Questions`.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from sparsight.causes.mixture import Mixture
from sparsight.causes.questions import Questions

_LEAST_SHARE = 0.02  # of the divergence of a unit's leading feature, for another to be listed
_NAMING_SHARE, _NAME_FEATURES, _NAME_LENGTH = 0.2, 3, 48
_MOST_ALIKE, _TELLING_WORDS = 50, 3  # names that shorten alike get back the first words in which they differ
_LONG_NAME, _LEAST_PREFIX, _SHORT_LENGTH = 32, 12, 44  # letters


def feature_chances(questions: Questions, yes: np.ndarray) -> np.ndarray:
    """From each question's chance of a yes if it is asked to (rows, features)."""
    chances = np.array(questions.outcome_chances(yes))
    for levels in questions.levels:
        if levels.kind != "category":
            above = slice(questions.first_outcomes[levels.column] + 1, questions.first_outcomes[levels.column + 1])
            chances[:, above] = chances[:, above][:, ::-1].cumsum(axis=1)[:, ::-1]
    return chances


def feature_names(questions: Questions, column_names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature, and its opposite."""
    names = questions.outcome_names(column_names)
    opposites = np.array([f"not {name}" for name in names], dtype=object)
    for levels in questions.levels:
        if levels.kind != "category":
            name, first = column_names[levels.column], questions.first_outcomes[levels.column]
            labels = [str(int(value)) for value in levels.values] if levels.kind == "count" else levels.labels()
            for place, label in enumerate(labels[1:], first + 1):
                names[place], opposites[place] = f"{name} ≥ {label}", f"{name} < {label}"
    return names, opposites


class Profiles(NamedTuple):
    given: np.ndarray  # (units, features): P(feature | the cause is on), or P(feature | group)
    usual: np.ndarray  # (units, features): P(feature) in the groups where the cause is on; for a group, overall
    overall: np.ndarray  # (features,)

    @classmethod
    def of(cls, mixture: Mixture, questions: Questions) -> "Profiles":
        raised, n_causes = mixture.raised(), mixture.n_causes
        groups = feature_chances(questions, mixture.group_means(raised))
        homes = mixture.prevalences * mixture.shares[:, None] / mixture.priors  # P(group | the cause is on)
        causes, overall = np.zeros((n_causes, groups.shape[1])), mixture.shares @ groups
        for group in range(mixture.n_groups if n_causes else 0):
            on = np.maximum(mixture.prevalences[group], np.eye(n_causes))
            cells = mixture.expected_cells(on, np.full(n_causes, group), raised)
            causes += homes[group, :, None] * feature_chances(questions, cells)
        usual = np.vstack([homes.T @ groups, np.tile(overall, (len(groups), 1))])
        return cls(np.vstack([causes, groups]).clip(0, 1), usual.clip(0, 1), overall)


class Telling(NamedTuple):
    """Some features of each unit, in order of the units and then best first."""

    units: np.ndarray
    features: np.ndarray
    is_opposite: np.ndarray
    divergences: np.ndarray

    @classmethod
    def of(cls, profiles: Profiles, questions: Questions, n_causes: int, count: int) -> "Telling":
        given, usual = (np.clip(chances, 1e-12, 1 - 1e-12) for chances in profiles[:2])
        # The divergence from the usual rate favours neither the merely common features nor the merely rare.
        divergence = given * np.log(given / usual) + (1 - given) * np.log((1 - given) / (1 - usual))
        is_opposite = given < usual
        divergence[np.abs(given - usual) < 1e-7] = 0
        if len(given) == n_causes + 1:
            divergence[-1] = 0
        for levels in questions.levels:  # one feature of a column is enough, and a category is named by what it is
            span = slice(*questions.first_outcomes[levels.column : levels.column + 2])
            own = divergence[:, span] * (~is_opposite[:, span] | (levels.kind != "category"))
            own[:, 0] *= (levels.kind == "category") | ~is_opposite[:, span.start]
            own[:, 1:2] *= (levels.kind == "category") | ~is_opposite[:, span][:, 1:2]
            divergence[:, span] = own * (np.arange(own.shape[1]) == own.argmax(axis=1, keepdims=True))
        best = np.argsort(-divergence, axis=1, kind="stable")[:, :count]
        divergences = np.take_along_axis(divergence, best, 1)
        units, places = np.nonzero(divergences > _LEAST_SHARE * divergences[:, :1])
        return cls(units, best[units, places], is_opposite[units, best[units, places]], divergences[units, places])

    def spelled(self, names: np.ndarray, opposites: np.ndarray) -> np.ndarray:
        return np.where(self.is_opposite, opposites[self.features], names[self.features])

    def turned(self, chances: np.ndarray) -> np.ndarray:
        """Of each feature or its opposite, from (units, features)."""
        chosen = chances[self.units, self.features]
        return np.where(self.is_opposite, 1 - chosen, chosen)


def unit_names(profiles: Profiles, questions: Questions, n_causes: int, column_names: np.ndarray) -> list[str]:
    """A short name for each unit from its leading features. No two are alike."""
    telling = Telling.of(profiles, questions, n_causes, _NAME_FEATURES)
    words, names = telling.spelled(*feature_names(questions, shortened(column_names))), []
    for unit in range(len(profiles.given)):
        own = telling.units == unit
        leading = list(words[own & (telling.divergences >= _NAMING_SHARE * telling.divergences[own].max(initial=0))])
        while len(leading) > 1 and len(" + ".join(leading)) > _NAME_LENGTH:
            leading.pop()
        names.append(" + ".join(leading) or ("no features" if unit < n_causes else "all rows"))
    seen: Counter[str] = Counter()
    for place, name in enumerate(names):
        seen[name] += 1
        names[place] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    return names


def shortened(names: np.ndarray) -> np.ndarray:
    """Long names without the question that they share with a neighbour. What is still long loses its start."""
    texts = [" ".join(str(name).split()) for name in names]
    short = [
        _without_shared_start(text, texts[max(place - 1, 0) : place] + texts[place + 1 : place + 2])
        for place, text in enumerate(texts)
    ]
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(short):
        alike.setdefault(name, []).append(place)
    for name, places in alike.items():  # "None" of the pies, and "None" of the desserts
        for place in places if 1 < len(places) <= _MOST_ALIKE else []:
            words, others = (
                texts[place].split(),
                {word for other in places if other != place for word in texts[other].split()},
            )
            first = next((at for at, word in enumerate(words) if word not in others), 0)
            short[place] = f"{' '.join(words[first : first + _TELLING_WORDS])}… {name}"
    counts = Counter(short)
    return np.array(
        [name if counts[name] == 1 else text for name, text in zip(short, texts, strict=True)], dtype=object
    )


def _shared_start(text: str, other: str) -> str:
    return text[: next((at for at, (a, b) in enumerate(zip(text, other, strict=False)) if a != b), len(other))]


def _without_shared_start(text: str, neighbours: list[str]) -> str:
    if len(text) <= _LONG_NAME:
        return text
    shared = max((_shared_start(text, other) for other in neighbours), key=len, default="")
    cut = max(shared.rfind(mark) + len(mark) if mark in shared else 0 for mark in (" - ", "? ", ": ", " [", "_", "/"))
    if _LEAST_PREFIX <= cut < len(text):
        text = text[cut:].removesuffix("]" if text[cut - 1] == "[" else "")
    return text if len(text) <= _SHORT_LENGTH else "…" + text[-_SHORT_LENGTH:].split(" ", 1)[-1]
