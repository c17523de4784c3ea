"""A fitted model and its evidence, as the tables that users read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sparsight._core.checks import require
from sparsight.causes.evidence.counting import feature_counts
from sparsight.causes.evidence.matching import unit_shares
from sparsight.causes.evidence.records import BASELINES, Counts, HeldOutGains, Resampled, verdicts
from sparsight.causes.features import Profiles, Telling, feature_names, shortened, unit_names
from sparsight.causes.mixture import Mixture, cosines
from sparsight.causes.questions import Questions

if TYPE_CHECKING:
    from pandas import DataFrame

Kind = Literal["cause", "group"]
_DUPLICATE_SIMILARITY = 0.98


def find_redundant(mixture: Mixture, total_weight: float) -> dict[int, str]:
    """What is wrong with each cause that raises less than half a cell in all the rows seen, or repeats another."""
    excesses, priors = mixture.excesses(), mixture.priors
    is_dead = (priors * total_weight * excesses.sum(axis=1) < 0.5) | (priors * (total_weight + 1) < 1)
    is_copy = np.tril(cosines(excesses, excesses) > _DUPLICATE_SIMILARITY, -1) & ~is_dead
    return {
        int(cause): "dead" if is_dead[cause] else f"duplicate of cause {is_copy[cause].argmax()}"
        for cause in np.flatnonzero(is_dead | is_copy.any(axis=1))
    }


@dataclass(frozen=True)
class Findings:
    mixture: Mixture
    questions: Questions
    column_names: np.ndarray
    given_names: list[str | None]
    counts: Counts | None
    held_out: HeldOutGains | None
    resampled: Resampled | None

    def units(self, kind: Kind) -> "DataFrame":
        from pandas import DataFrame

        own = slice(self.mixture.n_causes) if kind == "cause" else slice(self.mixture.n_causes, None)
        return DataFrame({name: values[own] for name, values in self._by_unit.items()}).rename_axis(kind)

    def features(self, kind: Kind, count: int) -> "DataFrame":
        from pandas import DataFrame

        n_causes, (given, _, overall) = self.mixture.n_causes, self._profiles
        telling = Telling.of(self._profiles, self.questions, n_causes, count)
        telling = Telling(*(part[(telling.units < n_causes) == (kind == "cause")] for part in telling))
        unknown = np.broadcast_to(np.nan, (2, *given.shape))
        ends = np.sort(
            [telling.turned(end) for end in (unknown if self.resampled is None else self.resampled.profiles)], axis=0
        )
        shares, observed = unknown if self.counts is None else feature_counts(self.counts, self.questions)
        out_of = observed[telling.units, telling.features].astype(float)
        columns = {
            kind: telling.units - n_causes * (kind == "group"),
            "prevalence": self._by_unit["prevalence"][telling.units],
            "feature": telling.spelled(*feature_names(self.questions, self.column_names)),
            "probability": telling.turned(given),
            "lift": telling.turned(given) / telling.turned(np.broadcast_to(overall, given.shape)),
            "low": ends[0].astype(float),
            "high": ends[1].astype(float),
            "count": np.round(telling.turned(shares) * out_of, 2),
            "out_of": np.round(out_of, 2),
        }
        columns |= {name: self._by_unit[name][telling.units] for name in ("name", "verdict")}
        of_feature = np.repeat(self.column_names, np.diff(self.questions.first_outcomes))
        return DataFrame(columns | {"column": of_feature[telling.features], "feature_number": telling.features})

    def probabilities(self, short_names: bool) -> "DataFrame":
        from pandas import DataFrame

        names = shortened(self.column_names) if short_names else self.column_names
        rows = np.vstack([self._profiles.given, self._profiles.overall])
        return DataFrame(rows, [*self._keys, "overall"], feature_names(self.questions, names)[0])

    def baselines(self) -> "DataFrame":
        from pandas import DataFrame

        rows = {} if self.held_out is None else self.held_out.baselines
        kinds = [kind for kind in BASELINES if kind in rows]
        return DataFrame(
            [rows[kind] for kind in kinds], kinds, ["n_components", "n_groups", "score", "behind", "error"]
        )

    def labelled(self, table: "DataFrame") -> "DataFrame":
        """With its column of unit numbers replaced by their keys, and with their names and verdicts."""
        units = table["unit"].to_numpy(int)
        named = table.assign(unit=np.array(self._keys, object)[units]).rename(columns={"unit": "cause"})
        return named.assign(**{name: self._by_unit[name][units] for name in ("name", "verdict")})

    def renamed(self, changes: Mapping[Any, str | None]) -> list[str | None]:
        places: dict[Any, int] = {
            name: unit for names in (self._by_unit["name"], self._keys) for unit, name in enumerate(names)
        }
        places |= {cause: cause for cause in range(self.mixture.n_causes)}
        names = list(self.given_names)
        for key, name in changes.items():
            require(
                key in places,
                f"There is no cause or group {key!r}. Name one as {self._keys[0]!r}, or by its present name.",
            )
            require(
                name is None or (isinstance(name, str) and name.strip()), f"The name for {key!r} must be some text."
            )
            names[places[key]] = name
        return names

    @cached_property
    def _keys(self) -> list[str]:
        sizes = {"cause": self.mixture.n_causes, "group": self.mixture.n_groups}
        return [f"{kind}_{number}" for kind, size in sizes.items() for number in range(size)]

    @cached_property
    def _profiles(self) -> Profiles:
        return Profiles.of(self.mixture, self.questions)

    @cached_property
    def _by_unit(self) -> dict[str, np.ndarray]:
        unknown = np.full(len(self._keys), np.nan)
        made = unit_names(self._profiles, self.questions, self.mixture.n_causes, self.column_names)
        gains, errors = (unknown, unknown) if self.held_out is None else (self.held_out.gains, self.held_out.errors)
        stability = unknown if self.resampled is None else self.resampled.stability
        low, high = (unknown, unknown) if self.resampled is None else self.resampled.prevalences
        words = verdicts(gains, errors, stability)
        if self.mixture.n_groups == 1:
            words[-1] = "untested"
        return {
            "name": np.array([given or name for given, name in zip(self.given_names, made, strict=True)], object),
            "prevalence": unit_shares(self.mixture),
            "prevalence_low": low,
            "prevalence_high": high,
            "stability": stability,
            "gain": gains,
            "gain_error": errors,
            "n_rows": unknown if self.counts is None else self.counts.n_rows,
            "verdict": words,
        }
