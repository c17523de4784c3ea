"""`sparsight causes`: find overlapping causes in yes/no data, and use them on new rows."""

from dataclasses import asdict, astuple, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Group, Parameter

import sparsight
from sparsight import io
from sparsight.cli import causes_output
from sparsight.cli.flags import PLAIN, Jobs, Json, NewModel, Output, Reading, Scheduler, Seed
from sparsight.cli.inputs import load_model, read_rows, remember
from sparsight.cli.outputs import MODELS, TABLES, check_distinct, check_output, checkpoint_for, say
from sparsight.cli.results import block_rows, by_block, write_results
from sparsight.io.wording import count

if TYPE_CHECKING:
    from sparsight.causes import BinaryMaximalCauses
    from sparsight.io import Table

app = App(name="causes", help="Find overlapping causes in yes/no tables and baskets.")


def _require_at_least(flag: str, value: int | None, least: int) -> None:
    if value is not None and value < least:
        raise ValueError(f"{flag} must be at least {least}, not {value}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of `BinaryMaximalCauses` that have flags."""

    n_candidates: Annotated[int | None, Parameter(name="--candidates")] = None
    """How many causes of a row are weighed jointly: 8 by default, 16 at most. More is closer to exact, and slower."""
    n_init: Annotated[int | None, Parameter(name="--starts")] = None
    """How many starts to try, keeping the best."""
    max_iter: Annotated[int | None, Parameter(name="--passes")] = None
    """The most passes over the rows. Training usually stops sooner by itself."""
    batch_size: int | None = None
    """The rows in each step."""

    def __post_init__(self) -> None:
        for flag, value in zip(("--candidates", "--starts", "--passes", "--batch-size"), astuple(self), strict=True):
            _require_at_least(flag, value, 1)

    def make_model(self, **others: Any) -> "BinaryMaximalCauses":
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return sparsight.BinaryMaximalCauses(**given, **others)


_DEFAULTS = Settings()
Learning = Annotated[Settings, Parameter(name="*", group=Group("Learning", sort_key=0), show_default=False)]
Model = Annotated[Path, Parameter(help="A model from 'sparsight causes fit'.")]
Rows = Annotated[Path, Parameter(help="A table, a file of baskets, an array or a folder of shards.")]
Hard = Annotated[bool, Parameter(negative=(), show_default=False, help="Write 0 and 1 instead of probabilities.")]


@app.command(sort_key=0)
def fit(
    table: Rows,
    /,
    *,
    output: NewModel,
    causes: Annotated[int | None, Parameter(name=["--causes", "-k"])] = None,
    settings: Learning = _DEFAULTS,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading = PLAIN,
) -> None:
    """Learn the causes of a table. If it is interrupted, the same command resumes.

    Parameters
    ----------
    causes
        The number of causes. By default it is chosen as 'sparsight causes select' does.
    """
    _require_at_least("--causes", causes, 1)
    check_output(output, table, formats=MODELS)
    rows = read_rows(io.read_table, table, reading)
    model = settings.make_model(random_state=seed, n_jobs=jobs, client=scheduler, checkpoint=checkpoint_for(output))
    if causes is None:
        selection = sparsight.causes.select_causes(rows.values, model)
        causes_output.announce_choice(selection)
        model = selection.model
    else:
        model.set_params(n_components=causes).fit(rows.values)
    _save(model, rows, output)


@app.command(sort_key=1)
def select(
    table: Rows,
    /,
    *,
    causes: Annotated[list[int] | None, Parameter(name=["--causes", "-k"], consume_multiple=True)] = None,
    most: int = 64,
    restarts: int = 3,
    save: Path | None = None,
    output: Output = None,
    json: Json = False,
    settings: Learning = _DEFAULTS,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading = PLAIN,
) -> None:
    """Compare numbers of causes on held-out rows, and choose the fewest that are as good as any.

    Parameters
    ----------
    causes
        The numbers to compare, as in -k 4 8 12. By default they are searched for.
    most
        The most causes that the search tries.
    restarts
        The fits for each number. They give the spread and the stability.
    save
        Write the chosen model, fitted to all rows, to this file.
    """
    _require_at_least("--restarts", restarts, 1)
    check_distinct(output, save)
    check_output(output, table)
    check_output(save, table, formats=MODELS)
    rows = read_rows(io.read_table, table, reading)
    template = settings.make_model(random_state=seed, n_jobs=jobs, client=scheduler)
    selection = sparsight.causes.select_causes(
        rows.values, template, counts=causes, max_components=most, n_restarts=restarts
    )
    causes_output.announce_choice(selection)
    if save is not None:
        _save(selection.model, rows, save)
    scores = [[*row, row[0] == selection.n_components] for row in selection.scores.itertuples()]
    write_results(output, ["causes", *selection.scores.columns, "chosen"], [scores], as_json=json)


@app.command(sort_key=2)
def show(model: Model, /, *, top: int = 8, output: Output = None, json: Json = False) -> None:
    """List each cause by its prevalence and its features: as text, to a .csv or .json, or for images to a .png.

    Parameters
    ----------
    top
        The most features to list for a cause.
    """
    _require_at_least("--top", top, 1)
    check_output(output, model, formats=(*TABLES, ".png"))
    fitted = load_model(model, "BinaryMaximalCauses")
    if causes_output.is_picture(output):
        causes_output.draw(fitted, fitted.components_, output)
        return
    fitted.feature_names_in_ = causes_output.feature_names(fitted)
    summary = fitted.summary(top)
    if output is None and not json:
        causes_output.print_causes(fitted, summary)
    else:
        write_results(output, list(summary.columns), [list(summary.itertuples(index=False))], as_json=json)


@app.command(sort_key=3)
def transform(
    model: Model,
    table: Rows,
    /,
    *,
    hard: Hard = False,
    output: Output = None,
    json: Json = False,
    jobs: Jobs = None,
    reading: Reading = PLAIN,
) -> None:
    """Write, for each row, the probability that each cause is on."""
    fitted, rows, _ = _open(model, table, output, jobs, reading)
    blocks = by_block(fitted.assign if hard else fitted.transform, rows)
    write_results(output, list(fitted.get_feature_names_out()), blocks, table=rows, as_json=json)


@app.command(sort_key=4)
def impute(
    model: Model,
    table: Rows,
    /,
    *,
    hard: Hard = False,
    output: Output = None,
    json: Json = False,
    jobs: Jobs = None,
    reading: Reading = PLAIN,
) -> None:
    """Write the table with each missing cell replaced by the probability that it is yes."""
    fitted, rows, names = _open(model, table, output, jobs, reading)
    blocks = ((block > 0.5).astype("uint8") if hard else block for block in by_block(fitted.impute, rows))
    write_results(output, names, blocks, table=rows, as_json=json)


@app.command(sort_key=5)
def score(
    model: Model,
    table: Rows,
    /,
    *,
    odd: int = 0,
    output: Output = None,
    json: Json = False,
    jobs: Jobs = None,
    reading: Reading = PLAIN,
) -> None:
    """Write each row's log probability in nats. The lowest are the odd rows.

    Parameters
    ----------
    odd
        Also name this many of each row's most surprising cells, with the probability of what they hold.
    """
    _require_at_least("--odd", odd, 0)
    fitted, rows, names = _open(model, table, output, jobs, reading)
    sums = []

    def score_block(block: Any) -> Any:
        scores = fitted.score_samples(block)
        sums.append(scores.sum())
        if not odd:
            return scores[:, None]
        cells = causes_output.named_cells(fitted.odd_cells(block, odd), names, block)
        return [[row_score, *row_cells] for row_score, row_cells in zip(scores, cells, strict=True)]

    columns = ["score", "odd_cells", "probabilities"] if odd else ["score"]
    write_results(output, columns, by_block(score_block, rows), table=rows, as_json=json)
    say(f"The mean score is {sum(sums) / rows.shape[0]:.3f} nats.")


@app.command(sort_key=6)
def recommend(
    model: Model,
    table: Rows,
    /,
    *,
    top: int = 5,
    output: Output = None,
    json: Json = False,
    jobs: Jobs = None,
    reading: Reading = PLAIN,
) -> None:
    """Write, for each row or basket, the absent items most likely to belong in it.

    Parameters
    ----------
    top
        The number of items for each row.
    """
    _require_at_least("--top", top, 1)
    fitted, rows, names = _open(model, table, output, jobs, reading)
    blocks = by_block(lambda block: causes_output.named_cells(fitted.recommend(block, top), names), rows)
    write_results(output, ["items", "probabilities"], blocks, table=rows, as_json=json)


@app.command(sort_key=7)
def sample(
    model: Model,
    /,
    *,
    rows: Annotated[int, Parameter(name=["--rows", "-n"], help="The number of rows to make.")] = 100,
    output: Output = None,
    json: Json = False,
    seed: Seed = 0,
) -> None:
    """Make up new rows: as a table, or for images as a .png."""
    from sklearn.utils import check_random_state

    _require_at_least("--rows", rows, 1)
    check_output(output, model, formats=(*TABLES, ".png"))
    fitted, rng = load_model(model, "BinaryMaximalCauses"), check_random_state(seed)
    if causes_output.is_picture(output):
        causes_output.check_drawable(fitted, rows)
        causes_output.draw(fitted, fitted.sample(rows, rng), output)
        return
    step = block_rows(fitted.n_features_in_)
    blocks = (fitted.sample(min(step, rows - start), rng) for start in range(0, rows, step))
    write_results(output, list(causes_output.feature_names(fitted)), blocks, as_json=json)


def _save(model: "BinaryMaximalCauses", rows: "Table", path: Path) -> None:
    remember(model, rows)
    model.save(path)
    say(
        f"Wrote {path}: {count(len(model.priors_), 'cause')}, {model.priors_.sum():.1f} on in an average row; "
        f"{model.history_[-1]:.2f} nats a row. See them with 'sparsight causes show {path}'."
    )
    if redundant := model.redundant_causes():
        say(f"Fewer causes would do: {count(len(redundant), 'cause')} came out dead or duplicate.")


def _open(
    model: Path, table: Path, output: Path | None, jobs: int | None, reading: Reading
) -> tuple["BinaryMaximalCauses", "Table", list[str]]:
    """The model, the rows in its column order, and the columns' names."""
    check_output(output, model, table)
    fitted = load_model(model, "BinaryMaximalCauses", jobs)
    if reading.threshold is None:  # a model fitted in Python may have one of its own
        reading = replace(reading, threshold=fitted.threshold)
    names = list(causes_output.feature_names(fitted))
    rows = read_rows(io.read_table, table, reading, fitted)
    return fitted.set_params(threshold=None), rows, names
