"""`sparsight causes`: find groups and overlapping causes in tables, and use them on new rows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from sparsight.cli import causes_fitting, causes_output
from sparsight.cli.causes_fitting import Model, Rows, require_at_least
from sparsight.cli.causes_inputs import covariates_for, in_blocks, load_causes, open_rows
from sparsight.cli.flags import PLAIN, Jobs, Json, Output, Reading, Seed
from sparsight.cli.outputs import FIGURES, MODELS, TABLES, check_output, say
from sparsight.cli.results import block_rows, write_results

if TYPE_CHECKING:
    from sparsight.io import Table

app = App(name="causes", help="Find groups and overlapping causes in tables and baskets.")
app.command(causes_fitting.fit, sort_key=0)
app.command(causes_fitting.select, sort_key=1)
app.command(causes_fitting.bootstrap, sort_key=2.1)

Hard = Annotated[bool, Parameter(negative=(), show_default=False, help="Write 0 and 1 instead of probabilities.")]
CovariateFile = Annotated[Path | None, Parameter(name="--with", help="A second table of covariates, joined by ID.")]
Covariates = Annotated[
    list[str] | None,
    Parameter(consume_multiple=True, negative=(), help="The covariates to use. By default, all label columns."),
]


@app.command(sort_key=2)
def show(
    model: Model,
    table: Annotated[Path | None, Parameter(help="With -o FIGURE, draw these rows sorted by group and cause.")] = None,
    /,
    *,
    top: int = 8,
    overview: Annotated[bool, Parameter(negative=(), show_default=False)] = False,
    output: Output = None,
    json: Json = False,
    second: CovariateFile = None,
    covariates: Covariates = None,
    reading: Reading = PLAIN,
) -> None:
    """List each group and cause with its evidence and its features, or draw them to a .png, .svg or .pdf.

    The figure is a map of their features, or the causes as pictures for a model of images, or the rows of TABLE.

    Parameters
    ----------
    top
        The most features to list for each.
    overview
        Write a table with one row for each group and cause, in place of one for each feature.
    """
    require_at_least("--top", top, 1)
    check_output(output, model, table, second, formats=(*TABLES, *FIGURES))
    fitted = load_causes(model)
    if table is not None:
        if not causes_output.is_figure(output):
            raise ValueError("The rows of a table are shown as a figure. Add -o rows.png, or .svg or .pdf.")
        rows, X, ready = open_rows(fitted, table, reading)
        causes_output.draw_rows(ready, X, covariates_for(rows, second, covariates or ()), output)
    elif causes_output.is_figure(output):
        causes_output.draw_model(fitted, output)
    elif output is None and not json and not overview:
        causes_output.print_model(fitted, top)
    else:
        causes_output.write_frame(output, causes_output.as_one_table(fitted, None if overview else top), json)


@app.command(sort_key=2.2)
def associate(
    model: Model,
    table: Rows,
    /,
    *,
    second: CovariateFile = None,
    covariates: Covariates = None,
    adjust: Annotated[list[str] | None, Parameter(consume_multiple=True, negative=())] = None,
    output: Output = None,
    json: Json = False,
    jobs: Jobs = None,
    reading: Reading = PLAIN,
) -> None:
    """Test each cause and group against labels and numbers: log odds ratios, intervals and false discovery rates.

    Parameters
    ----------
    adjust
        The covariates to adjust every test for.
    """
    check_output(output, model, table, second)
    rows, X, fitted = open_rows(load_causes(model, jobs), table, reading)
    frame = covariates_for(rows, second, list(dict.fromkeys([*covariates, *(adjust or [])])) if covariates else ())
    if frame is None:
        raise ValueError(
            "The table has no labels to test. Give a table of covariates with --with, or fit with --label."
        )
    found = fitted.associate(X, causes_output.testable(frame, keeps_all=bool(covariates)), adjust or ())
    causes_output.write_frame(output, found, json)
    say(f"{(found['q_value'] < 0.05).sum():,} of {len(found):,} tests pass at a false discovery rate of 5%.")


@app.command(sort_key=2.3)
def rename(
    model: Model,
    /,
    *names: Annotated[str, Parameter(help="Such as cause_0=flu or 'group_2=first visit'.")],
    output: Annotated[Path | None, Parameter(name=["--output", "-o"], help="Write here, and not over MODEL.")] = None,
) -> None:
    """Give causes and groups names of your own. Nothing after the = brings back the name made from the features."""
    check_output(output or model, formats=MODELS)
    if not names or not all("=" in name for name in names):
        raise ValueError("Give each name as cause_0=NAME or group_0=NAME.")
    changes = {key.strip(): name.strip() or None for key, name in (name.split("=", 1) for name in names)}
    load_causes(model).rename(changes).save(output or model)
    say(f"Wrote {output or model}.")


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
    """Write, for each row, the probability that each cause is on and that it is in each group."""
    import numpy as np

    rows, X, fitted = _open(model, table, output, jobs, reading)
    n_causes, n_groups = len(fitted.priors_), getattr(fitted, "n_groups_", 1)
    groups = np.arange(n_groups if n_groups > 1 or n_causes == 0 else 0)

    def chances(block: Any) -> Any:
        parts = [fitted.assign(block) if hard else fitted.transform(block)] if n_causes else []
        if len(groups):
            parts.append(
                (fitted.predict(block)[:, None] == groups).astype(np.uint8) if hard else fitted.predict_proba(block)
            )
        return np.hstack(parts)

    columns = [*fitted.get_feature_names_out(), *(f"group_{group}" for group in groups)]
    write_results(output, columns, in_blocks(chances, X), table=rows, as_json=json)
    causes_output.announce_doubts(fitted)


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
    """Write the table with its gaps filled: by the probability of a yes, the likeliest level or the expected count."""
    rows, X, fitted = _open(model, table, output, jobs, reading)
    blocks = (causes_output.as_rows(block, hard) for block in in_blocks(fitted.impute, X))
    write_results(output, list(fitted.column_names_), blocks, table=rows, as_json=json)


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
    require_at_least("--odd", odd, 0)
    rows, X, fitted = _open(model, table, output, jobs, reading)
    sums = []

    def score_block(block: Any) -> Any:
        scores = fitted.score_samples(block)
        sums.append(scores.sum())
        if not odd:
            return scores[:, None]
        cells = causes_output.named_cells(fitted.odd_cells(block, odd), fitted, block)
        return [[row_score, *row_cells] for row_score, row_cells in zip(scores, cells, strict=True)]

    columns = ["score", "odd_cells", "probabilities"] if odd else ["score"]
    write_results(output, columns, in_blocks(score_block, X), table=rows, as_json=json)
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
    require_at_least("--top", top, 1)
    rows, X, fitted = _open(model, table, output, jobs, reading)
    blocks = in_blocks(lambda block: causes_output.named_cells(fitted.recommend(block, top), fitted), X)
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

    require_at_least("--rows", rows, 1)
    check_output(output, model, formats=(*TABLES, *FIGURES))
    fitted, rng = load_causes(model), check_random_state(seed)
    if causes_output.is_figure(output):
        causes_output.check_drawable(fitted, rows)
        causes_output.draw_images(fitted, fitted.sample(rows, rng), output)
        return
    step = block_rows(fitted.n_features_in_)
    blocks = (causes_output.as_rows(fitted.sample(min(step, rows - start), rng)) for start in range(0, rows, step))
    write_results(output, list(fitted.column_names_), blocks, as_json=json)


def _open(
    model: Path, table: Path, output: Path | None, jobs: int | None, reading: Reading
) -> tuple["Table", Any, Any]:
    check_output(output, model, table)
    return open_rows(load_causes(model, jobs), table, reading)
