"""`sparsight causes fit`, `select` and `bootstrap`: the commands that learn from a table."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import sparsight
from sparsight.cli import causes_output
from sparsight.cli.causes_inputs import load_causes, open_rows, read_for_fitting
from sparsight.cli.flags import PLAIN, Jobs, Json, NewModel, Output, Reading, Scheduler, Seed
from sparsight.cli.inputs import remember
from sparsight.cli.outputs import MODELS, check_distinct, check_output, checkpoint_for, say

if TYPE_CHECKING:
    from sparsight.io import Table

_QUICK_SECONDS = 16  # on one core, by the model's own estimate, so that a clock never changes a result
_RESAMPLES = 40


def require_at_least(flag: str, value: int | None, least: int) -> None:
    if value is not None and value < least:
        raise ValueError(f"{flag} must be at least {least}, not {value}.")


@dataclass(frozen=True, kw_only=True)
class CauseSettings:
    """The parameters of the two estimators that have flags."""

    groups: Annotated[str | None, Parameter(name=["--groups", "-g"])] = None
    """The number of exclusive groups, or 'auto'. By default it is chosen, but it is 1 where -k is given."""
    rule: Literal["auto", "max", "or"] | None = None
    """How causes combine: by their maximum, or as independent chances. By default it is chosen, but it is 'max' where
    -k is given without --groups."""
    n_candidates: Annotated[int | None, Parameter(name="--candidates")] = None
    """With one group and the maximum: how many causes of a row are weighed jointly, 8 by default and 16 at most."""
    n_init: Annotated[int | None, Parameter(name="--starts")] = None
    """With one group and the maximum: how many starts to try, keeping the best."""
    max_iter: Annotated[int | None, Parameter(name="--passes")] = None
    """The most passes over the rows. Training usually stops sooner by itself."""
    batch_size: int | None = None
    """The rows in each step."""

    def __post_init__(self) -> None:
        counts = {"--candidates": self.n_candidates, "--starts": self.n_init, "--passes": self.max_iter}
        for flag, value in (counts | {"--batch-size": self.batch_size}).items():
            require_at_least(flag, value, 1)
        if self.groups not in (None, "auto") and not (str(self.groups).isdecimal() and int(str(self.groups)) >= 1):
            raise ValueError(f"--groups must be 'auto' or at least 1, not {self.groups}.")

    def is_for_the_papers_model(self, table: "Table", is_asked_for: bool) -> bool:
        """Whether to fit a `BinaryMaximalCauses`, which -k alone and the flags of its own ask for."""
        has_own_flags = self.n_candidates is not None or self.n_init is not None
        is_possible = self.groups is None and self.rule is None and not table.has_levels
        if has_own_flags and not is_possible:
            raise ValueError(
                "--candidates and --starts are for yes/no tables without --groups and --rule. Leave them out."
            )
        return is_possible and (is_asked_for or has_own_flags)

    def papers_model(self, **others: Any) -> Any:
        return sparsight.BinaryMaximalCauses(
            **self._given("n_candidates", "n_init", "max_iter", "batch_size"), **others
        )

    def cause_model(self, causes: int | None, **others: Any) -> Any:
        is_plain = bool(causes) and self.groups is None
        groups = self.groups or ("1" if is_plain else "auto")
        others |= {
            "n_components": "auto" if causes is None else causes,
            "n_groups": groups if groups == "auto" else int(groups),
            "rule": self.rule or ("max" if is_plain else "auto"),
        }
        return sparsight.CauseModel(**self._given("max_iter", "batch_size"), **others)

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name in names and value is not None}


_DEFAULTS = CauseSettings()
Learning = Annotated[CauseSettings, Parameter(name="*", group=Group("Learning", sort_key=0), show_default=False)]
Model = Annotated[Path, Parameter(help="A model from 'sparsight causes fit'.")]
Rows = Annotated[Path, Parameter(help="A table, a file of baskets, an array or a folder of shards.")]


def fit(
    table: Rows,
    /,
    *,
    output: NewModel,
    causes: Annotated[int | None, Parameter(name=["--causes", "-k"])] = None,
    resamples: int | None = None,
    settings: Learning = _DEFAULTS,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading = PLAIN,
) -> None:
    """Learn the groups and causes of a table, and test them. If it is interrupted, the same command resumes.

    Parameters
    ----------
    causes
        The number of causes. By default it is chosen on held-out rows.
    resamples
        The bootstrap resamples for intervals and stability. By default 40 where that takes seconds, and otherwise 0.
    """
    require_at_least("--causes", causes, 1 if settings.groups is None else 0)
    require_at_least("--resamples", resamples or None, 2)
    check_output(output, table, formats=MODELS)
    rows, X = read_for_fitting(table, reading)
    common = {"random_state": seed, "n_jobs": jobs, "client": scheduler, "checkpoint": checkpoint_for(output)}
    if not settings.is_for_the_papers_model(rows, causes is not None):
        model = settings.cause_model(causes, **common).fit(X)
    elif causes is None:
        model = sparsight.causes.select_causes(X, settings.papers_model(**common)).model.assess(X)
    else:
        model = settings.papers_model(n_components=causes, **common).fit(X).assess(X)
    _finish(model, rows, X, resamples, output)


def select(
    table: Rows,
    /,
    *,
    causes: Annotated[list[int] | None, Parameter(name=["--causes", "-k"], consume_multiple=True)] = None,
    most: int = 64,
    restarts: int | None = None,
    save: Path | None = None,
    output: Output = None,
    json: Json = False,
    settings: Learning = _DEFAULTS,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading = PLAIN,
) -> None:
    """List the held-out score of each model that is tried, and choose the smallest that is as good as any.

    Parameters
    ----------
    causes
        The numbers to compare, as in -k 4 8 12. By default they are searched for.
    most
        The most causes that the search tries.
    restarts
        With one group and the maximum: the fits for each number, 3 by default.
    save
        Write the chosen model, fitted to all rows, to this file.
    """
    require_at_least("--restarts", restarts, 1)
    check_distinct(output, save)
    check_output(output, table)
    check_output(save, table, formats=MODELS)
    rows, X = read_for_fitting(table, reading)
    common = {"random_state": seed, "n_jobs": jobs, "client": scheduler}
    if settings.is_for_the_papers_model(rows, causes is not None or restarts is not None):
        template = settings.papers_model(**common)
        selection = sparsight.causes.select_causes(
            X, template, counts=causes, max_components=most, n_restarts=restarts or 3
        )
        model, scores = selection.model.assess(X), selection.scores.reset_index(names="causes")
        scores["chosen"] = scores["causes"] == selection.n_components
    elif restarts is not None:
        raise ValueError("--restarts is for yes/no tables without --groups and --rule. Leave it out.")
    else:
        counts: list[int | None] = [*sorted(set(causes))] if causes else [None]
        fits = [settings.cause_model(count, max_components=most, **common).fit(X) for count in counts]
        model, scores = _chosen_of(fits)
    if save is None:
        causes_output.announce(model)
    else:
        _finish(model, rows, X, None, save)
    causes_output.write_frame(output, scores, json)


def bootstrap(
    model: Model,
    table: Rows,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"], help="Write here, and not over MODEL.")] = None,
    resamples: int = _RESAMPLES,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading = PLAIN,
) -> None:
    """Add intervals and the stability of each cause and group to a model, from the table that it was fitted to.

    Parameters
    ----------
    resamples
        How many times the rows are resampled.
    """
    require_at_least("--resamples", resamples, 2)
    check_output(output or model, table, formats=MODELS)
    fitted = load_causes(model, jobs)
    _, X, ready = open_rows(fitted, table, reading)
    ready.set_params(random_state=seed, client=scheduler).bootstrap(X, resamples)
    ready.set_params(random_state=fitted.random_state, threshold=fitted.threshold).save(output or model)
    causes_output.announce_doubts(ready)
    say(f"Wrote {output or model}.")


def _chosen_of(fits: list[Any]) -> tuple[Any, Any]:
    """Of some `CauseModel`s, the first within an error of the best, and a frame of all that they tried."""
    import pandas as pd

    if fits[0].baselines_.empty:
        raise ValueError("There are too few rows to hold some out. Give the numbers to 'sparsight causes fit'.")
    leads = [fit.baselines_.loc["independent columns"] for fit in fits]
    best = max(lead["behind"] for lead in leads)
    model = next(fit for fit, lead in zip(fits, leads, strict=True) if lead["behind"] >= best - lead["error"])
    trials = pd.DataFrame(
        [trial for fit in fits for trial in fit.trials_], columns=["causes", "groups", "rule", "score"]
    )
    trials = trials.groupby(["causes", "groups", "rule"], as_index=False).max()
    is_chosen = (trials["causes"] == model.n_components_) & (trials["groups"] == model.n_groups_)
    return model, trials.assign(chosen=is_chosen & (trials["rule"] == model.rule_))


def _finish(model: Any, rows: "Table", X: Any, resamples: int | None, path: Path) -> None:
    has_structure = len(model.causes_) > 0 or len(model.groups_) > 1
    is_slow = resamples is None and has_structure and model.bootstrap_seconds(_RESAMPLES) > _QUICK_SECONDS
    if has_structure and not is_slow and resamples != 0:
        model.bootstrap(X, resamples or _RESAMPLES)
    remember(model, rows)
    model.save(path)
    causes_output.announce(model)
    if is_slow:
        say(f"Intervals and stability would take longer. 'sparsight causes bootstrap {path} TABLE' adds them.")
    say(f"Wrote {path}. See it with 'sparsight causes show {path}'.")
