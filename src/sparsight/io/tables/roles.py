"""The plan for a table's columns: what the options say, then what the model expects, then what each column shows."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sparsight.io.tables.answers import NO_ANSWER, answers_with_commas, in_order, levels_of, list_mark, split_answers
from sparsight.io.tables.cells import Rectangle
from sparsight.io.tables.model_inputs import ModelInputs, require
from sparsight.io.tables.names import DATE, ID_HEADING, SAMPLE_HEADING, item_key, name_key, places_of
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import FEATURES, LEVELS, ColumnPlan, Role
from sparsight.io.tables.questions import ask_about_doubtful_levels, refuse_values
from sparsight.io.tables.words import BLANK, FILLED, GAP, NO, NUMBER, OTHER, T_OR_F, TEXT, VALUE, Y_OR_N, YES
from sparsight.io.wording import brief, some_of

Wanted = Literal["yes/no", "levels", "numbers"]
GAPS_UNKNOWN = "gaps are unknown"
_LABEL_HEADING = re.compile(r"(?i)label|class|target")
_REMARK_HEADING = re.compile(r"(?i).*(specify|[-_ ]text\b|comment|open-ended|\[other\]|_other$)")
_BOOKKEEPING = re.compile(r"(?i)redcap_.*|complete\?(\.[0-9]+)?|event name|e-?mail( ?address)?|ip ?address")
_SURVEY_BOOKKEEPING = re.compile(
    r"(?i)(start|end|recorded|submit|completion|last modified) ?(date|time)|status|response type|progress|finished"
    r"|(duration|time from start).*|recipient.*|external ?(data ?)?reference|location ?(lat|long|acc).*|collector ?id"
    r"|distribution ?channel|(user|start) ?language|(first |last )?name|custom data.*|last ?page|seed|q_.*"
    r"|response ?set|date (submitted|started|last action)|.*_(complete|timestamp)|" + _BOOKKEEPING.pattern[4:]
)
_UNREAD_NUMBER = re.compile(r"[+-]?[0-9]+(,[0-9]+|[0-9.,]* ?%)")
_MANY_ROWS = 20  # so many different values are no accident
_MOST_LEVELS = 100


def plan_columns(data: Rectangle, options: TableOptions, model: ModelInputs | None, wanted: Wanted) -> list[ColumnPlan]:
    evidence = _Evidence(data, options, wanted, model)
    plans = {} if model is None else _as_in_training(evidence, model)
    plans |= {at: plan for at, plan in _as_given(evidence).items() if at not in plans or plans[at].role not in FEATURES}
    is_fixed = any(plan.role in FEATURES for plan in plans.values()) and model is not None and not model.lists_items
    if options.id is not None:
        given = data.choose(options.id, "--id")
        plans |= {
            at: plan._replace(role="label") for at, plan in plans.items() if plan.role == "id" and at not in given
        }
    has_id = any(plan.role == "id" for plan in plans.values())
    for at, name in enumerate(data.names):
        if at not in plans:
            plan = evidence.role_of(at)
            if is_fixed and plan.role in FEATURES:
                plan = ColumnPlan(name, "left out", detail="the model does not know it")
            plans[at] = plan._replace(role="label") if has_id and plan.role == "id" else plan
            has_id |= plan.role == "id"
    columns = [plans[at] for at in range(len(plans))]
    if not is_fixed:
        columns = evidence.settled(columns)
    if wrong := [at for at, plan in enumerate(columns) if plan.role in ("yes/no", "number") and evidence.unusable[at]]:
        refuse_values(data, wrong, options, wanted, is_fixed)
    if wanted == "levels" and not is_fixed:
        unasked = set(range(len(columns))) - _as_given(evidence).keys()
        ask_about_doubtful_levels(data, [at for at in sorted(unasked) if columns[at].role in LEVELS], options)
    return columns


def _as_given(evidence: "_Evidence") -> dict[int, ColumnPlan]:
    data, options = evidence.data, evidence.options
    plans: dict[int, ColumnPlan] = {}
    orders = dict(text.rsplit("=", 1) for text in options.ordered if re.search("=.*<", text))
    given: dict[Role, tuple[str, tuple[str, ...] | str | None]] = {
        "id": ("--id", options.id),
        "label": ("--label", options.label),
        "left out": ("--exclude", options.exclude),
        "one-hot": ("--one-hot", () if options.one_hot == ("all",) else options.one_hot),
        "category": ("--categories", options.categories),
        "ordered": ("--ordered", (*orders, *(text for text in options.ordered if not re.search("=.*<", text)))),
        "several answers": ("--split", options.split),
    }
    order_of = {at: order.split("<") for names, order in orders.items() for at in data.choose(names, "--ordered")}
    for role, (option, names) in given.items():
        for at in data.choose(names, option):
            if at in plans:
                raise ValueError(
                    f"{given[plans[at].role][0]} and {option} both name {brief(data.names[at])}. Keep one."
                )
            plans[at] = ColumnPlan(data.names[at], role)
            if role == "several answers":
                plans[at] = evidence.several_answers(at, is_sure=True) or plans[at]
            elif role in FEATURES:
                plans[at] = evidence.with_levels(at, role, order_of.get(at))
    return plans


def _as_in_training(evidence: "_Evidence", model: ModelInputs) -> dict[int, ColumnPlan]:
    names = evidence.data.names
    saved = [column for column in model.plan.columns if column.role not in ("item", "value")]
    plans = {}
    for at, column in zip(places_of([column.name for column in saved], names), saved, strict=True):
        if at >= 0 and (column.role not in FEATURES or model.features is not None):
            plans[at] = column._replace(role="left out") if column.role in FEATURES else column
            if model.lists_items and column.role == "several answers":
                plans[at] = evidence.several_answers(at, is_sure=True) or column
    if model.features is None or (model.lists_items and not model.share_known(names)):
        return plans
    sources = model.sources
    if -1 not in places_of(model.features, names):  # coded already, as our own results are
        sources = [
            source if source.features == [source.name] else ColumnPlan(name, "yes/no")
            for source in sources
            for name in set(source.features) & set(model.features)
        ]
    for at, source in zip(require([source.name for source in sources], names), sources, strict=True):
        if not model.plan.columns and evidence.wanted == "levels" and evidence.unusable[at]:  # fitted in Python
            is_text = evidence.data.kinds[at] & TEXT
            source = evidence.with_levels(at, "category") if is_text else source._replace(role="count")
        plans[at] = source
    return plans


@dataclass(frozen=True)
class _Evidence:
    """What a table's columns show about themselves."""

    data: Rectangle
    options: TableOptions
    wanted: Wanted
    model: ModelInputs | None

    @cached_property
    def unusable(self) -> np.ndarray:
        """The columns that cannot be features as they stand."""
        kinds, any_number = self.data.kinds, self.wanted == "numbers" or self.options.threshold is not None
        return (kinds & (TEXT if any_number else OTHER) > 0) | (kinds & (Y_OR_N | T_OR_F) == Y_OR_N | T_OR_F)

    @cached_property
    def is_survey(self) -> bool:
        names, most = self.data.names[:30], 1 if "record_id" in self.data.names[:1] else 3
        return bool(self.data.aliases) or sum(bool(_SURVEY_BOOKKEEPING.fullmatch(name)) for name in names) >= most

    def answers(self, at: int) -> list[str]:
        """A column's different answers, the commonest first."""
        codes, counts = self.data.tally(at)
        return self.data.words.spell(codes[np.argsort(-counts, kind="stable")])

    def role_of(self, at: int) -> ColumnPlan:
        data, name, kinds = self.data, self.data.names[at], int(self.data.kinds[at])
        plain = ColumnPlan(name, "number" if self.wanted == "numbers" else "yes/no")
        heading = None if data.header is None else data.header[at]
        is_id_heading = heading is not None and bool(ID_HEADING.fullmatch(heading)) and bool(at == 0 or heading)
        if self.wanted != "numbers":
            if (_SURVEY_BOOKKEEPING if self.is_survey else _BOOKKEEPING).fullmatch(name) and (
                self.is_survey or kinds & OTHER
            ):
                return ColumnPlan(name, "left out", detail="bookkeeping")
            if self.is_survey and _REMARK_HEADING.match(name) and not kinds & FILLED and not name.endswith(")"):
                return ColumnPlan(name, "left out", detail="free text")
            if kinds & GAP and not (kinds & YES and kinds & NO) and (tick := self.tick_box(at)):
                return tick
        if not (at == 0 or self.unusable[at] or is_id_heading or _LABEL_HEADING.fullmatch(name)):
            return plain
        if self.wanted != "numbers" and kinds & TEXT and not is_id_heading and (several := self.several_answers(at)):
            return several
        if self.names_rows(at, is_id_heading):
            return ColumnPlan(name, "id")
        if (self.unusable[at] or self.wanted == "numbers") and _LABEL_HEADING.fullmatch(name):
            return ColumnPlan(name, "label")
        if at == 0 and self.is_text(0) and 2 * len(data.tally(0)[0]) > len(data.codes) + 1:  # names, some repeated
            return ColumnPlan(name, "id")
        return self.role_of_answers(at) if self.unusable[at] and self.wanted != "numbers" else self.first_or(at, plain)

    def first_or(self, at: int, plan: ColumnPlan) -> ColumnPlan:
        """A first column of text classes the rows, unless its words fill the next columns too."""
        firsts = self.data.codes[:1000, 0]
        if at > 0 or not self.is_text(0) or np.isin(firsts[firsts > 0], self.data.codes[:1000, 1:20]).all():
            return plan
        return ColumnPlan(plan.name, "label")

    def role_of_answers(self, at: int) -> ColumnPlan:
        data, name, (codes, counts) = self.data, self.data.names[at], self.data.tally(at)
        kinds, n_rows, plain = data.words.kinds[codes], len(data.codes), ColumnPlan(name, "yes/no")
        if self.is_text(at) or (self.is_survey and data.kinds[at] & TEXT):
            if all(map(DATE.fullmatch, data.words.spell(codes[:100]))):
                return ColumnPlan(name, "label")
            is_remark = _REMARK_HEADING.match(name) and 2 * counts.sum() < n_rows and len(codes) > 1
            is_varied = (
                2 * len(codes) > counts.sum() and n_rows >= _MANY_ROWS and (len(codes) > 12 or counts.max() == 1)
            )
            if (is_remark or is_varied) and not (name in data.declared and counts.max() > 1):
                return ColumnPlan(name, "left out", detail="free text")
        if tick := self.tick_box(at):
            return tick
        if self.options.one_hot == ("all",):
            return self.with_levels(at, "one-hot")
        if self.wanted != "levels":
            return self.first_or(at, plain)
        if not (kinds & TEXT).any() and (kinds & NUMBER).any():
            return ColumnPlan(name, "count")
        if len(codes) == 1 and counts[0] == n_rows:
            return ColumnPlan(name, "left out", detail="the same in every row")
        if len(codes) > _MOST_LEVELS and self.is_text(at):
            return ColumnPlan(name, "left out", detail=f"over {_MOST_LEVELS} categories")
        plan = self.with_levels(at, None)
        is_only_one = not (self.data.kinds[1:] & TEXT).any() and not self.is_survey and len(data.names) > 2
        return self.first_or(at, plan) if is_only_one and plan.role == "category" else plan

    def with_levels(self, at: int, role: Role | None, order: list[str] | None = None) -> ColumnPlan:
        name, declared, levels = (
            self.data.names[at],
            self.data.declared.get(self.data.names[at]),
            levels_of(self.answers(at)),
        )
        if order is not None:
            if strays := [level for level in levels if name_key(level) not in map(name_key, order)]:
                raise ValueError(
                    f"--ordered does not place {some_of(strays)} of {brief(name)}. Add it, or give --missing."
                )
            return ColumnPlan(name, "ordered", tuple(step.strip() for step in order))
        if role in ("one-hot", "category"):
            return ColumnPlan(name, role, levels)
        if declared is not None and (declared.role == "ordered" or role == "ordered"):
            place_of = {item_key(level): place for place, level in enumerate(declared.levels)}
            levels = tuple(level for level in levels if not NO_ANSWER.fullmatch(level))
            return ColumnPlan(
                name, "ordered", tuple(sorted(levels, key=lambda level: place_of.get(item_key(level), 0)))
            )
        if scale := in_order(levels):
            return ColumnPlan(name, "ordered", scale)
        if role == "ordered" and self.data.kinds[at] & TEXT:
            raise ValueError(
                f"the order of {brief(name)} is not known. Give it as in --ordered '{at + 1}={'<'.join(levels[:9])}'."
            )
        return ColumnPlan(name, role or "category", levels if role is None else tuple(sorted(levels, key=float)))

    def tick_box(self, at: int) -> ColumnPlan | None:
        """A column that is empty or holds its option's text, or in a survey any one mark."""
        data, name = self.data, self.data.names[at]
        if not (self.is_survey or data.kinds[at] & TEXT or " - " in name or self.options.blank == "unticked"):
            return None
        codes = data.tally(at)[0]
        codes = codes[data.words.kinds[codes] != NUMBER | NO]
        if len(codes) != 1 or (self.options.threshold is not None and data.words.kinds[codes[0]] & NUMBER):
            return None
        word, kind = data.words.spell(codes)[0], data.words.kinds[codes[0]]
        is_option = re.search(rf"(?i)(^|[-:=\[_?] ?){re.escape(name_key(word))}[\])]?(\.[0-9]+)?$", name_key(name))
        is_mark = self.is_survey and (
            (kind & VALUE and " - " in name) or (kind & YES and not data.kinds[at] & NO and word.lower() != "yes")
        )
        is_mark = is_mark or (self.options.blank == "unticked" and kind & YES)
        if (is_option and (kind & TEXT or " - " in name)) or (
            data.kinds[at] & GAP and (is_mark or at in self.lone_texts)
        ):
            return ColumnPlan(name, "tick box", (word,), GAPS_UNKNOWN * (self.options.blank == "missing"))
        return None

    @cached_property
    def lone_texts(self) -> list[int]:
        """Several columns that are each empty or hold a text of their own are the options of a question."""
        gapped = np.flatnonzero(self.data.kinds & (TEXT | VALUE) == TEXT)
        lone = {at: codes[0] for at in gapped.tolist() if len(codes := self.data.tally(at)[0]) == 1}
        lone = {at: code for at, code in lone.items() if self.data.kinds[at] & GAP}
        return [at for at in lone if any(lone.get(at + step, lone[at]) != lone[at] for step in (-1, 1))]

    def several_answers(self, at: int, is_sure: bool = False) -> ColumnPlan | None:
        data, name, model = self.data, self.data.names[at], self.model
        codes = data.codes[:2000, at]
        cells = data.words.spell(codes[data.words.kinds[codes] & GAP == 0][:500])
        is_sure = is_sure or (name in data.declared and data.declared[name].role == "several answers")
        is_sure = is_sure or (self.options.layout == "baskets" and at == len(data.names) - 1 and at < 2)
        mark = list_mark(cells, model.known_names if model and model.lists_items else (), is_sure)
        if mark is None or (name in data.declared and not is_sure):
            return None
        whole = answers_with_commas(cells) if mark == "," else []
        levels = levels_of(answer for cell in self.answers(at) for answer in split_answers(cell, mark, whole))
        return ColumnPlan(name, "several answers", levels, mark)

    def settled(self, columns: list[ColumnPlan]) -> list[ColumnPlan]:
        """What a column is among the others: a box that nobody ticked, or a measurement beside the answers."""
        data, roles = self.data, [plan.role for plan in columns]
        counted = {at: data.words.numbers[data.tally(at)[0]] for at, role in enumerate(roles) if role == "count"}
        measured = [at for at in counted if (counted[at] % 1 > 0).any()]
        unrepeated = [at for at in counted if len(counted[at]) == len(data.codes) >= _MANY_ROWS]
        is_minority = 2 * len({*measured, *unrepeated}) <= sum(role in FEATURES for role in roles)
        settled = {at: columns[at]._replace(role="label") for at in {*measured, *unrepeated} if is_minority}
        settled |= {at: columns[at]._replace(role="yes/no") for at in measured if not is_minority}
        for at in np.flatnonzero(data.kinds == BLANK).tolist():
            beside = [plan for plan in columns[max(at - 1, 0) : at + 2] if plan.role == "tick box"]
            if roles[at] == "yes/no" and beside:
                settled[at] = beside[0]._replace(name=data.names[at], levels=())
        return [settled.get(at, plan) for at, plan in enumerate(columns)]

    def names_rows(self, at: int, is_id_heading: bool) -> bool:
        codes, is_real = self.data.codes[:, at], self.wanted == "numbers"
        kinds, numbers = self.data.words.kinds[codes], self.data.words.numbers[codes]
        if is_id_heading or (at == 0 and SAMPLE_HEADING.fullmatch(self.data.names[0]) and not is_real):
            if np.mean(kinds & OTHER > 0) > 0.5:
                return not (numbers % 1 > 0).any()
        elif at > 0 and not self.data.kinds[at] & TEXT:
            return False
        is_unique = len(self.data.distinct(at)[0]) == len(codes) and not (kinds & BLANK).any()
        is_whole = bool((numbers == np.round(numbers)).all())
        if is_id_heading:  # yes and no, as under `has_id`, unless they are the row numbers 0 and 1
            return is_unique and is_whole and at == 0
        if self.is_text(at):  # among numbers, text that never repeats may well be numbers with units
            return is_unique and (at == 0 or (len(codes) >= 5 and not is_real))
        if at == 0 and not is_real and (kinds & TEXT).any():  # IDs such as 17 and 17b
            return is_unique and len(codes) >= 5
        if at > 0 or not is_unique or not is_whole or len(codes) < 3:
            return False
        if is_real:
            return bool((np.diff(numbers) == 1).all()) and len(codes) >= _MANY_ROWS
        return bool((np.diff(numbers) > 0).all()) or len(codes) >= _MANY_ROWS

    def is_text(self, at: int) -> bool:
        """Whether a column is text, and not values with a few slips."""
        codes, counts = self.data.tally(at)
        are_texts = self.data.words.kinds[codes] & TEXT > 0
        if 2 * counts[are_texts].sum() <= counts.sum():
            return False
        return not _UNREAD_NUMBER.fullmatch(self.data.words.spell(codes[are_texts][:1])[0])
