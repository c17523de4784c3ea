"""A model's report: one HTML file that needs nothing else."""

from importlib import import_module
from typing import Any

from sparsight._core.base import SavedModel
from sparsight._core.checks import require
from sparsight._core.persist.safe_write import PathLike, replacing
from sparsight.report.templating import render

# For each kind of model, the name of both its module in `contents` and its template.
_REPORTS = {
    "CauseModel": "causes",
    "BinaryMaximalCauses": "causes",
    "SparseDictionary": "dictionary",
    "DynamicNetwork": "network",
    "ObjectModel": "objects",
}


def write_report(
    model: SavedModel, path: PathLike, title: str | None = None, *, data: Any = None, covariates: Any = None
) -> None:
    """Write what a model found, and how far to trust it, as one self-contained page.

    Parameters
    ----------
    model : estimator
        A fitted model of any kind.
    path : str or path-like
        The HTML file to write.
    title : str, optional
        The page's heading. By default, the kind of model.
    data : array, sparse matrix or DataFrame, optional
        Rows for a model of causes. The report then shows them sorted by group and cause.
    covariates : DataFrame, optional
        Labels and measurements for those rows. The report then lists what each cause and group goes with.

    Examples
    --------
    >>> from sparsight import BinaryMaximalCauses, report
    >>> rows = [[1, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]] * 20
    >>> report.write_report(BinaryMaximalCauses(1, random_state=0).fit(rows), "causes.html", data=rows)
    """
    model._check_usable()
    name = _REPORTS[model._kind]
    require(data is None or name == "causes", f"Only a report on causes can show data, and this is a {model._kind}.")
    require(covariates is None or data is not None, "Give the data that the covariates belong to.")
    module = import_module(f"sparsight.report.contents.{name}")
    contents = module.contents(model) | ({} if data is None else module.data_contents(model, data, covariates))
    settings = {name: value for name, value in model._settings().items() if not hasattr(value, "shape")}
    page = render(f"report/{name}.html", title=title or model._kind, kind=model._kind, settings=settings, **contents)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
