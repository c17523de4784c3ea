"""A model's report: one HTML file that needs nothing else."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from sparsight._core.persist.safe_write import PathLike, replacing
from sparsight.report.charts import plot_curve
from sparsight.report.templating import render
from sparsight.report.tiles import write_figure

_LISTED_CAUSES = 200


class Section(NamedTuple):
    title: str
    text: str
    picture: str = ""  # a PNG file in base 64
    cards: Any = ()


def _picture(plot: Callable[..., Any], height: float = 2.8) -> str:
    figure, file = Figure(figsize=(9, height)), io.BytesIO()
    plot(ax=figure.subplots())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the names are in the page's text as well, in the browser's fonts
        write_figure(figure, file)
    return base64.b64encode(file.getvalue()).decode()


def _causes(model: Any) -> Iterator[Section]:
    from sparsight.report import causes

    redundant = "".join(f" Cause {cause} is {reason}." for cause, reason in model.redundant_causes().items())
    title = f"{len(model.priors_)} causes of {model.n_features_in_:,} features"
    if causes.image_shape(model):
        text = "Each tile is the chance that a cause turns each pixel on. The most prevalent comes first."
        yield Section(title, text + redundant, _picture(partial(causes.plot_causes, model), 9))
    else:
        # Bars in HTML rather than in a picture, so that names can be searched for and copied.
        groups = list(model.summary().groupby("cause"))
        cards = [(cause, model.priors_[cause], list(rows.itertuples())) for cause, rows in groups[:_LISTED_CAUSES]]
        text = (
            "A bar is a feature's chance when the cause is on; its dark part is the overall rate, and lift their ratio."
        )
        more = f" The first {_LISTED_CAUSES} are shown." * (len(groups) > _LISTED_CAUSES)
        yield Section(title, text + more + redundant, cards=cards)
    yield Section("Priors", "How often each cause is on.", _picture(partial(causes.plot_priors, model)))
    yield Section("Learning curve", "Higher is better.", _picture(partial(causes.plot_bound, model)))


def _dictionary(model: Any) -> Iterator[Section]:
    from sparsight.report import coding

    title = f"{len(model.components_)} atoms of {model.n_features_in_:,} values"
    yield Section(title, "The most used come first.", _picture(partial(coding.plot_atoms, model), 8))
    text = f"A code has {model.usage_.sum():.1f} atoms on average."
    yield Section("Use", text, _picture(partial(coding.plot_usage, model)))
    yield Section("Learning curve", "Lower is better.", _picture(partial(coding.plot_error, model)))


def _network(model: Any) -> Iterator[Section]:
    text = f"Layers of {', '.join(map(str, model.layer_sizes_))} units. A stage is 100 patterns; lower is better."
    yield Section("The network's learning curve", text, _picture(partial(plot_curve, model.history_, "squared error")))


def _objects(model: Any) -> Iterator[Section]:
    from sparsight.report import objects

    text = f"{', '.join(map(str, model.classes_))}. Blue lies outside a view's mask."
    title = f"{len(model.classes_)} objects in {len(model.views_):,} views"
    yield Section(title, text, _picture(partial(objects.plot_masks, model), 5))
    for name, plot in {**objects.INFERENCES, "fields": objects.plot_fields}.items():
        text = str(plot.__doc__).partition("\n")[0]
        if name == "recognition":
            text += " These scenes are made from stored views, so they illustrate the model and do not test it."
        yield Section(name.capitalize(), text, _picture(partial(plot, model), 6))
    yield from _network(model.network_)


_SECTIONS = {
    "BinaryMaximalCauses": _causes,
    "SparseDictionary": _dictionary,
    "DynamicNetwork": _network,
    "ObjectModel": _objects,
}


def write_report(model: Any, path: PathLike, title: str | None = None) -> None:
    """Write what a fitted model of any kind has learned as one self-contained page."""
    check_is_fitted(model)
    kind = model._kind
    settings = {name: value for name, value in model._settings().items() if not hasattr(value, "shape")}
    page = render(
        "report.html", title=title or kind, kind=kind, settings=settings, sections=list(_SECTIONS[kind](model))
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
