"""`sparsight objects`: train on pictures, then recognise, complete, segment, detect and imagine."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

import sparsight
from sparsight import io
from sparsight._core.progress import task
from sparsight.cli.flags import Jobs, Json, NewModel, Output, Pictures, Seed
from sparsight.cli.inputs import load_model, read_pictures
from sparsight.cli.outputs import (
    MODELS,
    PICTURES,
    check_distinct,
    check_not_inputs,
    check_output,
    check_replaceable,
    checkpoint_for,
    make_output_folder,
    picture_targets,
    say,
    write_picture,
)
from sparsight.cli.results import write_results
from sparsight.io.wording import count, made_unique, some_of

if TYPE_CHECKING:
    from sparsight.io import ImageCollection
    from sparsight.objects import ObjectModel, Recognition

app = App(name="objects", help="Recognise, complete and segment objects in pictures.")

_FOUND_COLUMNS = [
    *("image", "label", "probability", "left", "top", "right", "bottom", "angle", "scale"),
    *(f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"),
    *("score", "best_guess", "guess_probability"),
]
_PIXELS_AT_ONCE = 1 << 22

Expect = Annotated[str | None, Parameter(help="The class to look for, rather than the most prominent object.")]
Threshold = Annotated[float | None, Parameter(help="The probability above which an object is found. By default 0.5.")]


@app.command(sort_key=0)
def train(
    inputs: list[Path],
    /,
    *,
    output: NewModel,
    add_to: Path | None = None,
    show_masks: Path | None = None,
    units: int | None = None,
    engine: Literal["matcher", "network"] | None = None,
    method: Literal["greedy", "focuss"] | None = None,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Learn objects from labelled pictures. An alpha channel counts as the object's mask.

    Parameters
    ----------
    inputs
        A folder with a folder for each class; a folder of files named like cup__3.png; or a CSV of paths and labels.
    add_to
        A model whose objects the new one keeps.
    show_masks
        An image to write, with a sample of the stored views and the masks that were given or inferred.
    units
        The most views to store. By default 1,440, or 10 for each class.
    engine
        The matcher, the default, finds objects anywhere in photographs. The network is the paper's recurrent system,
        for pictures of one centred object.
    method
        The network's sparse coder. By default greedy.
    """
    check_output(output, *inputs, add_to, formats=MODELS)
    check_output(show_masks, *inputs, add_to, formats=PICTURES)
    check_distinct(output, show_masks)
    if show_masks is not None:
        from sparsight.io.images.files import writable_format

        writable_format(show_masks)
    images = read_pictures(inputs, labelled=True)
    check_not_inputs([output, show_masks], images.paths)
    model = sparsight.ObjectModel() if add_to is None else load_model(add_to, "ObjectModel")
    chosen = {"n_units": units, "engine": engine, "method": method}
    model.set_params(**{name: value for name, value in chosen.items() if value is not None})
    model.set_params(random_state=seed, n_jobs=jobs, checkpoint=checkpoint_for(output))
    labels: Any = images.labels if add_to is None else _as_known(model, images.labels, strict=False)
    model.partial_fit(images, labels, images.masks).save(output)
    say(f"Wrote {output}: {count(len(model.classes_), 'class', 'classes')} in {count(len(model.views_), 'view')}.")
    if (figures := model.held_out_) is not None:
        right, tried = figures.right[:, 0].sum(), figures.tried.sum()
        say(f"Of {count(tried, 'training picture')} that it was not allowed to use, it names {right:,} rightly.")
    if show_masks is not None:
        from sparsight.report.sheets import masked_views, tile_sheet

        io.write_image(show_masks, tile_sheet(masked_views(model)))


@app.command(sort_key=1)
def recognize(
    model: Path,
    inputs: list[Path],
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    draw: Path | None = None,
    threshold: Threshold = None,
    json: Json = False,
    jobs: Jobs = None,
) -> None:
    """List each picture's known objects, the most prominent first, with probability, box and pose; or say 'unknown'.

    Parameters
    ----------
    output
        Write the table here instead of to standard output. If this is an image, such as out.png, it is drawn too.
    draw
        An image to write with the objects outlined, or a folder for several.
    """
    from sparsight.objects import draw_outlines

    if output is not None and output.suffix.lower() in PICTURES:
        if draw is not None:
            raise ValueError("Both -o and --draw name a picture. Give -o a table, such as found.csv, or leave it out.")
        output, draw = None, output
    check_distinct(output, draw)
    objects, images = _open(model, inputs, output, jobs, threshold)
    targets = [] if draw is None else _picture_targets(draw, images, model)
    answers = objects.recognize(images)
    rows = [row for name, found in zip(images.names, answers, strict=True) for row in _rows(name, found)]
    write_results(output, _FOUND_COLUMNS, [rows], as_json=json)
    for index, target in enumerate(targets):
        write_picture(target, draw_outlines(images[index], answers[index]))


def _rows(name: str, found: "Recognition") -> list[list[Any]]:
    if not found:
        guess = found.best_guess
        return [[name, "unknown", *[None] * (len(_FOUND_COLUMNS) - 4), guess.label, round(guess.probability, 4)]]
    poses = ([round(one.angle, 1), round(one.scale, 3), *one.corners.round(1).ravel().tolist()] for one in found)
    return [
        [name, one.label, round(one.probability, 4), *one.box, *pose, round(one.score, 2), None, None]
        for one, pose in zip(found, poses, strict=True)
    ]


@app.command(sort_key=2)
def reconstruct(
    model: Path,
    inputs: list[Path],
    /,
    *,
    output: Pictures,
    expect: Expect = None,
    threshold: Threshold = None,
    jobs: Jobs = None,
) -> None:
    """Draw each picture's object alone, with its hidden parts filled in."""
    _draw(model, inputs, output, expect, threshold, jobs, "image")


@app.command(sort_key=3)
def segment(
    model: Path,
    inputs: list[Path],
    /,
    *,
    output: Pictures,
    expect: Expect = None,
    visible: Annotated[bool, Parameter(negative=(), help="Mark only the part that shows.")] = False,
    threshold: Threshold = None,
    jobs: Jobs = None,
) -> None:
    """Write each picture's mask: white on the whole object, hidden parts included."""
    _draw(model, inputs, output, expect, threshold, jobs, "visible" if visible else "mask")


@app.command(sort_key=4)
def detect(
    model: Path,
    inputs: list[Path],
    /,
    *,
    expect: Annotated[str, Parameter(help="The class to look for.")],
    output: Output = None,
    json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Give the probability that the expected object is in each picture."""
    objects, images = _open(model, inputs, output, jobs)
    probabilities = objects.detect(images, _as_known(objects, [expect]))
    rows = [[name, expect, round(float(value), 4)] for name, value in zip(images.names, probabilities, strict=True)]
    write_results(output, ["image", "expected", "probability"], [rows], as_json=json)


@app.command(sort_key=5)
def imagine(
    model: Path,
    labels: list[str] | None = None,
    /,
    *,
    output: Annotated[
        Path, Parameter(name=["--output", "-o"], help="One image with a row for each class, or a folder.")
    ],
    draws: Annotated[int, Parameter(name=["--draws", "-n"], help="The pictures for each class.")] = 1,
    seed: Seed = 0,
) -> None:
    """Draw objects from their names alone. Without names, every class is drawn."""
    import re

    from sparsight.report.sheets import tile_sheet

    if not 1 <= draws <= 1000:
        raise ValueError("--draws must be from 1 to 1,000.")
    objects = load_model(model, "ObjectModel")
    wanted = [label for label in (_as_known(objects, labels) if labels else objects.classes_) for _ in range(draws)]
    if output.suffix and not output.is_dir():
        check_output(output, model, formats=PICTURES)
        io.write_image(output, tile_sheet(objects.imagine(wanted, seed), draws if draws > 1 else None))
        return
    make_output_folder(output)
    stems = [re.sub(r"[^\w-]+", "_", str(label)) + f"__{index % draws}" for index, label in enumerate(wanted)]
    targets = [output / f"{stem}.png" for stem in made_unique(stems)]
    check_replaceable(targets)
    for target, image in zip(targets, objects.imagine(wanted, seed), strict=True):
        write_picture(target, image)


@app.command(sort_key=6)
def evaluate(
    model: Path,
    inputs: list[Path],
    /,
    *,
    hide: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    confusion: Path | None = None,
    output: Output = None,
    json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Measure accuracy on labelled pictures against the share of each that is hidden.

    Parameters
    ----------
    hide
        The shares to paint black. By default 0, 0.25, 0.5 and 0.75.
    confusion
        A CSV to write, of how often each class (a row) was named as each (a column), at the first share.
    """
    from sparsight.objects import evaluation

    check_output(confusion, model, *inputs)
    check_distinct(output, confusion)
    objects, images = _open(model, inputs, output, jobs, labelled=True)
    check_not_inputs([confusion], images.paths)
    result = evaluation.evaluate(objects, images, _as_known(objects, images.labels), hide or evaluation.SHARES, seed)
    write_results(
        output, ["hidden", "accuracy"], [list(zip(result.shares, result.accuracies, strict=True))], as_json=json
    )
    names = [str(label) for label in objects.classes_]
    rows = [[name, *counts] for name, counts in zip(names, result.confusion.tolist(), strict=True)]
    if confusion is not None:
        write_results(confusion, ["class", *names], [rows])
    mistakes = [
        (n, true, named)
        for true, *counts in rows
        for named, n in zip(names, counts, strict=True)
        if n and named != true
    ]
    listed = some_of([f"{true} as {named} ({n})" for n, true, named in sorted(mistakes, reverse=True)])
    say(f"With {result.shares[0]:.0%} hidden, " + (f"it took {listed}." if mistakes else "no class was confused."))


def _open(
    model: Path,
    inputs: list[Path],
    output: Path | None,
    jobs: int | None,
    threshold: float | None = None,
    labelled: bool = False,
) -> tuple["ObjectModel", "ImageCollection"]:
    check_output(output, model, *inputs)
    objects = load_model(model, "ObjectModel", jobs)
    if threshold is not None:
        if not 0 <= threshold <= 1:
            raise ValueError("--threshold is a probability, from 0 to 1.")
        objects.set_params(threshold=threshold)
    images = read_pictures(inputs, labelled=labelled)
    check_not_inputs([output], images.paths)
    return objects, images


def _as_known(model: "ObjectModel", names: Any, strict: bool = True) -> list[Any]:
    """The model's labels for names typed or read as text, since a model trained in Python may use numbers."""
    known = {str(label): label for label in model.classes_.tolist()}
    if unknown := [name for name in dict.fromkeys(names) if name not in known]:
        if strict:
            raise ValueError(f"The model does not know {some_of(unknown)}. Its classes are {some_of(list(known))}.")
        if not all(isinstance(label, str) for label in known.values()):
            raise ValueError("This model's classes are numbers, not names. Add new classes to it from Python.")
    return [known.get(name, name) for name in names]


def _picture_targets(output: Path, images: "ImageCollection", model: Path) -> list[Path]:
    targets = picture_targets(output, images, model)
    if targets != [output]:
        check_replaceable(targets)
    return targets


def _draw(
    model: Path,
    inputs: list[Path],
    output: Path,
    expect: str | None,
    threshold: float | None,
    jobs: int | None,
    field: str,
) -> None:
    objects, images = _open(model, inputs, None, jobs, threshold)
    expected = None if expect is None else _as_known(objects, [expect])
    targets, empty = _picture_targets(output, images, model), []
    with task("Drawing", len(images)) as advance:
        for group in _groups(images):
            drawn = objects.segment(images[group], expected)
            for target, mask, result in zip(targets[group], drawn.mask, getattr(drawn, field), strict=True):
                write_picture(target, result)
                empty += [] if mask.any() else [target.name]
                advance(1)
    say(f"Wrote {count(len(targets), 'image')} to {output}.")
    if empty:
        say(f"Nothing was found for {some_of(empty)}, so it is blank. Give --threshold 0 to draw the best guess.")


def _groups(images: "ImageCollection") -> Iterator[slice]:
    """Runs of images whose results fit in memory together."""
    start = pixels = 0
    for index, file in enumerate(images.files, 1):
        pixels += file.shape[0] * file.shape[1]
        if index == len(images) or (pixels >= _PIXELS_AT_ONCE and index - start > 1):
            yield slice(start, index)
            start, pixels = index, 0
