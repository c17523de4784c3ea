"""An option that has no effect is an error, since whoever gave it expects another table."""

import numpy as np

from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import Wanted
from sparsight.io.tables.table import Table
from sparsight.io.tables.words import NUMBER, ONE, ZERO
from sparsight.io.wording import brief

_FOR_FORMATS = {
    "sheet": ("xlsx", "mat", "npz", "h5ad"),
    "header": ("text", "xlsx"),
    "separator": ("text",),
    "encoding": ("text", "arff", "json", "svmlight"),
}
_NOT_FOR_LAYOUT = {
    "table": {"item", "value", "samples"},
    "baskets": {"item", "value", "samples", "transpose", "one_hot", "categories", "ordered", "threshold", "blank"},
    "pairs": {"transpose", "split"},
}
_NOT_FOR_NUMBERS = {"one_hot", "categories", "ordered", "split", "threshold", "min_count"}


def check_options_apply(options: TableOptions, table: Table, wanted: Wanted, model: ModelInputs | None) -> None:
    plan = table.plan
    idle = {name: f"{plan.format} files" for name, formats in _FOR_FORMATS.items() if plan.format not in formats}
    idle |= dict.fromkeys(_NOT_FOR_LAYOUT[plan.layout], f"a file that is read as {plan.layout}")
    if plan.layout != "table" and not plan.named("value"):
        idle = dict.fromkeys(["threshold", "blank", "yes", "no"], "items that have no column of values") | idle
    if table.lists_items:
        idle = dict.fromkeys(["one_hot", "categories", "ordered"], "items") | idle
    if wanted != "levels":
        idle |= dict.fromkeys(["categories", "ordered"], "a table of only yes and no; --one-hot has")
    if wanted == "numbers":
        idle |= dict.fromkeys(_NOT_FOR_NUMBERS, "signals")
    if model is not None:  # the options of training may be repeated
        fixed = ["min_count", *(["one_hot", "categories", "ordered"] if model.features else [])]
        idle |= {
            name: "a trained model" for name in fixed if getattr(options, name) != getattr(model.plan.options, name)
        }
    if options.layout not in (None, plan.layout) and not plan.named("several answers"):
        idle["layout"] = f"a file that can only be read as {plan.layout}"
    for name, value in options.given.items():
        if name in idle and value is not False:
            raise ValueError(f"--{name.replace('_', '-')} has no effect on {idle[name]}. Leave it out.")


def check_words_occur(options: TableOptions, cells: RawCells) -> None:
    if not options.given.keys() & {"yes", "no", "missing"}:
        return
    occurs = np.ones(len(cells.words.kinds), bool)  # but for the words that every table is given
    occurs[: ONE + 1] = [(cells.codes == code).any() for code in (0, ZERO, ONE)]
    for name in ("yes", "no", "missing"):
        for word in getattr(options, name):
            if not (cells.words.spelled_as((word,)) & occurs).any():
                raise ValueError(
                    f"--{name} has no effect, as no cell holds '{brief(word)}'. Check it, or leave it out."
                )


def check_threshold_applies(options: TableOptions, kinds: np.ndarray) -> None:
    """`kinds` are those of the columns that are learned from."""
    if options.threshold is not None and not (kinds & NUMBER).any():
        raise ValueError("--threshold has no effect, as no value is a number. Leave it out.")
