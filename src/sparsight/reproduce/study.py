"""The pictures, dictionaries and networks that the experiments on the dynamic network share. Each is made once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from sparsight._core.compute.runner import Runner
from sparsight._core.progress import collect
from sparsight.datasets import ImageSet, make_objects
from sparsight.network import DynamicNetwork
from sparsight.network.descent import EPOCH
from sparsight.objects.recurrent import NetworkEngine
from sparsight.objects.recurrent.front_end import PublishedCoder
from sparsight.reproduce.trials import Trial, make_trials, views

ATOMS = 64, 128, 196


class Recipe(NamedTuple):
    """A network to train: the published one on so many atoms, with changes as (parameter, value)."""

    n_epochs: int
    n_atoms: int = ATOMS[-1]
    changes: tuple[tuple[str, Any], ...] = ()


@dataclass
class Study:
    """Four of every five views of the rendered objects train, and the fifth tests."""

    n_epochs: int = 1000
    n_jobs: int | None = None
    n_views: int = 180
    n_patches: int = 20_000
    _coders: dict[int, PublishedCoder] = field(default_factory=dict, init=False, repr=False)
    _codes: dict[tuple[str, int], Any] = field(default_factory=dict, init=False, repr=False)
    _networks: dict[Recipe, DynamicNetwork] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _objects(self) -> ImageSet:
        return make_objects(self.n_views)

    @cached_property
    def train(self) -> ImageSet:
        return views(self._objects, 0, 1, 3, 4)

    @cached_property
    def trials(self) -> dict[str, Trial]:
        return make_trials(views(self._objects, 2))

    @cached_property
    def engine(self) -> NetworkEngine:
        labels, classes = np.unique(self.train.labels, return_inverse=True)
        images, masks = self.train.images, np.asarray(self.train.masks)
        with Runner(self.n_jobs) as runner:
            return NetworkEngine.train(images, masks, classes, labels=labels, n_units=len(images), runner=runner)

    @property
    def coder(self) -> PublishedCoder:
        return self.coders(ATOMS[-1:])[0]

    @property
    def network(self) -> DynamicNetwork:
        return self.networks([Recipe(self.n_epochs)])[0]

    @property
    def readings(self) -> dict[str, DynamicNetwork]:
        """The paper's prose trains on the picture alone, and its formulas show the object code beside it."""
        recipes = Recipe(self.n_epochs), Recipe(self.n_epochs, changes=(("code_schedule", (1, 1, 1)),))
        return dict(zip(("Trained on pictures", "Trained with codes shown"), self.networks(recipes), strict=True))

    def coders(self, sizes: Sequence[int]) -> list[PublishedCoder]:
        images = self.train.images
        return self._made(
            "Dictionaries", self._coders, sizes, lambda n: PublishedCoder.learn(images, n, self.n_patches)
        )

    def codes(self, trial: str, n_atoms: int = ATOMS[-1]) -> Any:
        """The first layer's rows for one of `trials`, or for "train"."""
        if (trial, n_atoms) not in self._codes:
            images = self.train.images if trial == "train" else self.trials[trial].images
            self._codes[trial, n_atoms] = self.coders([n_atoms])[0].encode(images)
        return self._codes[trial, n_atoms]

    def networks(self, recipes: Sequence[Recipe]) -> list[DynamicNetwork]:
        self.coders([recipe.n_atoms for recipe in recipes])
        codes = {recipe.n_atoms: self.codes("train", recipe.n_atoms) for recipe in recipes}

        def train(recipe: Recipe) -> DynamicNetwork:
            settings = dict(recipe.changes, n_patterns=EPOCH * recipe.n_epochs)
            network = DynamicNetwork.published(**settings, random_state=0, n_jobs=1)
            return network.fit(codes[recipe.n_atoms], self.train.labels)

        return self._made("Networks", self._networks, recipes, train)

    def accuracy(self, network: DynamicNetwork, trial: str, n_atoms: int = ATOMS[-1]) -> float:
        return float(network.score(self.codes(trial, n_atoms), self.trials[trial].labels))

    def nearest_labels(self, rows: Any, n_atoms: int = ATOMS[-1]) -> np.ndarray:
        """The object whose training view is most like each row of first-layer states; "" for a silent row."""
        nearest = pairwise_distances_argmin(rows, self.codes("train", n_atoms), metric="cosine")
        return np.where(rows.sum(axis=1) > 0, self.train.labels[nearest], "")

    def example(self, label: str, share_of_turn: float = 0.1) -> int:
        """The row in the trials of a test view of this object."""
        rows = np.flatnonzero(self.trials["whole"].labels == label)
        return int(rows[int(share_of_turn * len(rows))])

    def _made(self, title: str, made: dict[Any, Any], keys: Sequence[Any], make: Callable[[Any], Any]) -> list[Any]:
        """Training is serial, so the cores each make one of those that are missing."""
        if missing := [key for key in dict.fromkeys(keys) if key not in made]:
            with Runner(self.n_jobs) as runner:
                made.update(zip(missing, collect(title, runner.map(make, missing), len(missing)), strict=True))
        return [made[key] for key in keys]
