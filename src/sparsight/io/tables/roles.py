"""The plan for a table's columns: what the options say, then what the model expects, then what each column shows."""

import re
from collections.abc import Sequence

from sparsight.io.tables.evidence import ColumnEvidence
from sparsight.io.tables.model_inputs import ModelInputs, require
from sparsight.io.tables.names import places_of
from sparsight.io.tables.plan import FEATURES, LEVELS, ColumnPlan, Role
from sparsight.io.tables.questions import ask_about_doubtful_levels, ask_if_mostly_unread, refuse_values
from sparsight.io.wording import brief


def plan_columns(evidence: ColumnEvidence) -> list[ColumnPlan]:
    """A role for every column, or a refusal that names the options which would give one."""
    data, model, given = evidence.data, evidence.model, _as_given(evidence)
    saved = {} if model is None else _as_in_training(evidence, model)
    needed = {at: plan for at, plan in saved.items() if plan.role in FEATURES}
    plans, is_fixed = saved | given | needed, bool(needed) and not (model and model.lists_items)
    columns = [plans.get(at) or evidence.role_of(at) for at in range(len(data.names))]
    ids = [at for at in (*given, *saved, *range(len(columns))) if columns[at].role == "id"]
    for at, plan in enumerate(columns):
        if plan.role == "id" and at != ids[0]:
            columns[at] = plan._replace(role="label")
        elif is_fixed and plan.role in FEATURES and at not in needed:
            columns[at] = ColumnPlan(plan.name, "left out", detail="not in the model")
    columns = columns if is_fixed else evidence.in_context(columns)
    if wrong := [at for at, plan in enumerate(columns) if plan.role in ("yes/no", "number") and evidence.unusable[at]]:
        refuse_values(data, wrong, evidence.options, evidence.wanted, is_fixed)
    if not (is_fixed or evidence.is_survey) or not any(plan.features for plan in columns):
        ask_if_mostly_unread(data, columns)
    if guessed := [at for at, plan in enumerate(columns) if plan.role in LEVELS and at not in plans]:
        ask_about_doubtful_levels(data, columns, guessed, evidence.options)
    return columns


def _as_given(evidence: ColumnEvidence) -> dict[int, ColumnPlan]:
    data, options = evidence.data, evidence.options
    orders = {
        found[1]: found[2] or "" for text in options.ordered if (found := re.fullmatch("(.*?)(?:=([^=]*<.*))?", text))
    }
    order_of = {at: order for names, order in orders.items() for at in data.choose(names, "--ordered")}
    given: dict[Role, tuple[str, Sequence[str] | None]] = {
        "id": ("--id", options.id),
        "label": ("--label", options.label),
        "left out": ("--exclude", options.exclude),
        "one-hot": ("--one-hot", () if options.one_hot == ("all",) else options.one_hot),
        "category": ("--categories", options.categories),
        "ordered": ("--ordered", list(orders)),
        "several answers": ("--split", options.split),
    }
    plans: dict[int, ColumnPlan] = {}
    for role, (option, names) in given.items():
        for at in data.choose(names, option):
            if at in plans:
                raise ValueError(f"{given[plans[at].role][0]} and {option} both name {brief(data.names[at])}.")
            if role == "ordered":
                plans[at] = evidence.ordered(at, order_of[at])
            elif role == "several answers":
                plans[at] = evidence.several_answers(at, evidence.list_mark(at, is_sure=True) or ",")
            else:
                plans[at] = ColumnPlan(data.names[at], role, evidence.levels(at) if role in FEATURES else ())
    return plans


def _as_in_training(evidence: ColumnEvidence, model: ModelInputs) -> dict[int, ColumnPlan]:
    names, plans = evidence.data.names, {}
    saved = [column for column in model.plan.columns if column.role not in ("item", "value")]
    for at, column in zip(places_of([column.name for column in saved], names), saved, strict=True):
        if at >= 0 and model.lists_items and column.role == "several answers":
            plans[at] = evidence.several_answers(at, column.detail)
        elif at >= 0 and column.role not in FEATURES:
            plans[at] = column
        elif at >= 0 and model.features is not None:  # unless it is among the sources below, it was too rare
            plans[at] = ColumnPlan(column.name, "left out")
    if model.features is None or (model.lists_items and not model.share_known(names)):
        return plans
    sources = model.sources
    if -1 not in places_of(model.features, names):  # one-hot coded already, as our own results are
        by_name = {source.name: source for source in sources}
        sources = [by_name.get(name) or ColumnPlan(name, "yes/no") for name in model.features]
    return plans | dict(zip(require([source.name for source in sources], names), sources, strict=True))
