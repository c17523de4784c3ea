"""What a table's columns show about themselves, by their headings and their words."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsight.io.tables import answers
from sparsight.io.tables.cells import Rectangle
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import DATE, ID_HEADING, SAMPLE_HEADING, item_key, name_key
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import FEATURES, FREE_TEXT, GAPS_UNKNOWN, ColumnPlan, Wanted
from sparsight.io.tables.words import BLANK, GAP, NO, NUMBER, OTHER, PAIRED, T_OR_F, TEXT, VALUE, Y_OR_N, YES
from sparsight.io.wording import brief, some_of

MANY_ROWS = 20  # so many different values, or so many rows without one, are no accident
_MOST_LEVELS = 100
_LABEL_HEADING = re.compile(r"(?i)label|class|target")
_REMARK_HEADING = re.compile(r"(?i).*(specify|[-_ ]text\b|comment|open-ended|\[other\]|_other$)")
_TOTAL_HEADING = re.compile(r"(?i)(grand )?total|sum|all")
_BOOKKEEPING = r"(?i)redcap_.*|complete\?(\.[0-9]+)?|event name|e-?mail( ?address)?|username|ip ?address"
_SURVEY_BOOKKEEPING = re.compile(
    _BOOKKEEPING + r"|(start|end|recorded|submit|completion|last modified) ?(date|time)|status|response type|progress"
    r"|finished|(duration \(|time from start).*|recipient.*|external ?(data ?)?reference|location ?(lat|long|acc).*"
    r"|distribution ?channel|(user|start) ?language|(first |last )?name|custom data.*|last ?page|seed|q_[a-z]{5}.*"
    r"|collector ?id|response ?set|date (submitted|started|last action)|.*_(complete|timestamp)"
)
_UNREAD_NUMBER = re.compile(r"[+-]?[0-9]+(,[0-9]+|[0-9.,]* ?%)")


@dataclass(frozen=True)
class ColumnEvidence:
    data: Rectangle
    options: TableOptions
    wanted: Wanted
    model: ModelInputs | None

    @property
    def takes_numbers(self) -> bool:
        return self.wanted == "numbers" or self.options.threshold is not None

    @cached_property
    def unusable(self) -> np.ndarray:
        """The columns that cannot be learned from as they stand."""
        kinds = self.data.kinds
        return (kinds & (TEXT if self.takes_numbers else OTHER) > 0) | (kinds & (Y_OR_N | T_OR_F) == Y_OR_N | T_OR_F)

    @cached_property
    def is_survey(self) -> bool:
        """Whether a survey tool wrote the table: it has several header lines, or the tool's own columns."""
        names = self.data.names[:30]
        is_redcap = name_key(names[0]) in ("record_id", "record id")
        has_own_columns = sum(bool(_SURVEY_BOOKKEEPING.fullmatch(name)) for name in names) >= 3
        return self.wanted != "numbers" and (bool(self.data.aliases) or is_redcap or has_own_columns)

    def role_of(self, at: int) -> ColumnPlan:
        """The first role that the column shows. "yes/no" is the last, and is refused later if the values are not."""
        name, kinds, are_signals = self.data.names[at], int(self.data.kinds[at]), self.wanted == "numbers"
        plain = ColumnPlan(name, "number" if are_signals else "yes/no")
        if (declared := self.data.declared.get(name)) and declared.role == "left out":
            return declared
        if self.is_survey and _SURVEY_BOOKKEEPING.fullmatch(name):
            return ColumnPlan(name, "left out", detail="bookkeeping")
        if not are_signals and not (kinds & YES and kinds & NO) and (tick_box := self.tick_box(at)):
            return tick_box
        is_id_heading = bool(self.data.header and ID_HEADING.fullmatch(self.data.header[at] or "x" * (at > 0)))
        is_label_heading = _LABEL_HEADING.fullmatch(name) and (kinds & (OTHER | PAIRED) or self.takes_numbers)
        if not (at == 0 or self.unusable[at] or is_id_heading or is_label_heading):
            return plain
        may_list = (kinds & TEXT or self.is_survey) and not (are_signals or is_id_heading or self.is_remark(at))
        if may_list and (mark := self.list_mark(at)):
            return self.several_answers(at, mark)
        if at > 0 and not are_signals and re.fullmatch(_BOOKKEEPING, name):
            return ColumnPlan(name, "left out", detail="bookkeeping")
        if at > 0 and not (are_signals or kinds & TEXT) and _TOTAL_HEADING.fullmatch(name):
            return ColumnPlan(name, "left out", detail="a total")
        if self.names_rows(at, is_id_heading):
            return ColumnPlan(name, "id")
        if is_label_heading or (at == 0 and self.classes_rows()):
            return ColumnPlan(name, "label")
        return (self.unusable[at] and not are_signals and self.role_of_answers(at)) or plain

    def role_of_answers(self, at: int) -> ColumnPlan | None:
        name, (codes, counts) = self.data.names[at], self.data.tally(at)
        is_text = self.is_text(at) or (self.is_survey and self.data.kinds[at] & TEXT)
        if is_text and all(map(DATE.fullmatch, self.data.words.spell(codes[:100]))):
            return ColumnPlan(name, "label")
        if is_text and (self.is_remark(at) or self.is_free_text(at)):
            return ColumnPlan(name, "left out", detail=FREE_TEXT)
        if self.options.one_hot == ("all",):
            return ColumnPlan(name, "one-hot", self.levels(at))
        if self.wanted != "levels":
            return None
        if len(codes) == 1 and counts[0] == len(self.data.codes):
            return ColumnPlan(name, "left out", detail="the same in every row")
        if is_text and len(codes) > _MOST_LEVELS:
            return ColumnPlan(name, "left out", detail=f"over {_MOST_LEVELS} categories")
        if self.data.kinds[at] & (TEXT | NUMBER) == NUMBER and len(codes) != 2:
            numbers = self.data.words.numbers[codes]
            is_signed_scale = numbers.min() < 0 and len(codes) <= MANY_ROWS and (numbers % 1 == 0).all()
            return self.ordered(at, "") if is_signed_scale else ColumnPlan(name, "count")
        is_declared = name in self.data.declared and self.data.declared[name].role == "ordered"
        levels = self.levels(at)
        scale = self.declared_order(at) if is_declared else answers.in_order(levels)
        return ColumnPlan(name, "ordered" if scale else "category", scale or levels)

    def in_context(self, columns: list[ColumnPlan]) -> list[ColumnPlan]:
        """What a column is among the others: a measurement beside the answers, or a box that nobody ticked."""
        data, columns = self.data, columns.copy()
        numbers = {at: data.words.numbers[data.tally(at)[0]] for at, plan in enumerate(columns) if plan.role == "count"}
        measured = {at for at in numbers if (numbers[at] % 1 > 0).any() or numbers[at].min() < 0}
        unrepeated = {at for at in numbers if len(numbers[at]) == len(data.codes) >= MANY_ROWS}
        are_few = 2 * len(measured | unrepeated) <= sum(plan.role in FEATURES for plan in columns)
        for at in measured | unrepeated if are_few else measured:  # a table of measurements needs a threshold
            columns[at] = columns[at]._replace(role="label" if are_few else "yes/no")
        for at in (at for at in np.flatnonzero(data.kinds == BLANK).tolist() if columns[at].role == "yes/no"):
            beside = [plan for plan in columns[max(at - 1, 0) : at + 2] if plan.role == "tick box"]
            if beside and not _REMARK_HEADING.match(data.names[at]):
                columns[at] = beside[0]._replace(name=data.names[at], levels=())
            elif self.is_survey:
                columns[at] = ColumnPlan(data.names[at], "left out", detail="empty")
        return columns

    def levels(self, at: int) -> tuple[str, ...]:
        codes, counts = self.data.tally(at)
        return answers.levels_of(self.data.words.spell(codes[np.argsort(-counts, kind="stable")]))

    def declared_order(self, at: int) -> tuple[str, ...]:
        found = set(map(item_key, self.levels(at)))
        levels = self.data.declared[self.data.names[at]].levels
        return tuple(
            dict.fromkeys(step for step in levels if item_key(step) in found and not answers.NO_ANSWER.fullmatch(step))
        )

    def ordered(self, at: int, order: str) -> ColumnPlan:
        """A column that --ordered names, in the order that is typed, or else in that of its file or its values."""
        name, levels = self.data.names[at], self.levels(at)
        if order:
            scale = tuple(step.strip() for step in order.split("<"))
            if strays := [level for level in levels if name_key(level) not in map(name_key, scale)]:
                raise ValueError(f"--ordered does not place {some_of(strays)}. Add it to the order, or give --missing.")
        elif self.data.kinds[at] & (TEXT | NUMBER) == NUMBER and name not in self.data.declared:
            codes = self.data.tally(at)[0]
            scale = tuple(self.data.words.spell(codes[np.unique(self.data.words.numbers[codes], True)[1]]))
        elif not (scale := self.declared_order(at) if name in self.data.declared else answers.in_order(levels)):
            raise ValueError(f"the order of {brief(name)} is not known. Give it as in --ordered '{at + 1}=low<high'.")
        return ColumnPlan(name, "ordered", scale)

    def tick_box(self, at: int) -> ColumnPlan | None:
        """A column that is empty or holds its option's text; in a survey, that is empty or holds any one mark."""
        name, kinds, is_told = self.data.names[at], self.data.kinds[at], self.options.blank == "unticked"
        if not (kinds & TEXT or (kinds & GAP and (self.is_survey or " - " in name or is_told))):
            return None
        codes = self.data.tally(at)[0]
        codes = codes[self.data.words.kinds[codes] != NUMBER | NO]  # some tools write 0 for a box that was seen
        if len(codes) != 1 or (self.options.threshold is not None and not kinds & TEXT):
            return None
        word = self.data.words.spell(codes)[0]
        ends_heading = re.search(rf"(^|[-:=\[_?] ?){re.escape(name_key(word))}[\])]?(\.[0-9]+)?$", name_key(name))
        if kinds & TEXT:
            is_box = ends_heading or (at in self.lone_texts and not _REMARK_HEADING.match(name))
        elif " - " in name:  # a question and an option
            is_box = ends_heading or self.is_survey or is_told
        else:  # a lone "Yes" may be all that was answered to a yes/no question
            is_box = kinds & YES and (is_told or word.lower() != "yes")
        return (
            ColumnPlan(name, "tick box", (word,), GAPS_UNKNOWN * (self.options.blank == "missing")) if is_box else None
        )

    @cached_property
    def lone_texts(self) -> set[int]:
        """Neighbouring columns that are each empty or hold a text of their own are the options of a question."""
        gapped = np.flatnonzero((self.data.kinds & (TEXT | VALUE) == TEXT) & (self.data.kinds & GAP > 0))
        lone = {at: codes[0] for at in gapped.tolist() if len(codes := self.data.tally(at)[0]) == 1}
        return {at for at in lone if any(lone.get(at + step, lone[at]) != lone[at] for step in (-1, 1))}

    def first_cells(self, at: int) -> list[str]:
        codes = self.data.codes[:5000, at]
        return self.data.words.spell(codes[self.data.words.kinds[codes] & GAP == 0][:500])

    def list_mark(self, at: int, is_sure: bool = False) -> str | None:
        declared = self.data.declared.get(self.data.names[at])
        if declared is not None and declared.role == "several answers":
            return declared.detail
        is_sure |= self.options.layout == "baskets" and at == len(self.data.names) - 1 < 2
        if not is_sure and not re.search("[,;|]", "".join(self.data.words.spell(self.data.tally(at)[0][:1000]))):
            return None
        known = self.model.known_names if self.model and self.model.lists_items else ()
        return answers.list_mark(self.first_cells(at), known, is_sure)

    def several_answers(self, at: int, mark: str) -> ColumnPlan:
        whole = answers.answers_with_commas(self.first_cells(at)) if mark == "," else []
        lists = [answers.split_answers(cell, mark, whole) for cell in self.data.words.spell(self.data.tally(at)[0])]
        levels = answers.levels_of(answer for listed in lists for answer in listed)
        if self.model is None and len(lists) > 1 and min(map(len, lists)) == len(levels):
            return ColumnPlan(self.data.names[at], "left out", detail="a ranking")
        return ColumnPlan(self.data.names[at], "several answers", levels, mark)

    def is_remark(self, at: int) -> bool:
        """Whether a column is headed like "please specify", and is mostly empty."""
        return bool(_REMARK_HEADING.match(self.data.names[at])) and 2 * self.data.tally(at)[1].sum() < len(
            self.data.codes
        )

    def is_free_text(self, at: int) -> bool:
        """Whether many of the answers occur only once."""
        name, counts, n_rows = self.data.names[at], self.data.tally(at)[1], len(self.data.codes)
        n_single = int(np.sum(counts == 1))
        are_many = n_single > max(10, counts.sum() / 5) and name not in self.data.declared
        return n_rows >= MANY_ROWS and (are_many or n_single == len(counts))

    def names_rows(self, at: int, is_id_heading: bool) -> bool:
        data, n_rows = self.data, len(self.data.codes)
        codes, counts = data.tally(at)
        is_named = is_id_heading or (at == 0 and self.wanted != "numbers" and SAMPLE_HEADING.fullmatch(data.names[0]))
        is_named = is_named and (is_id_heading or not self.is_text(at) or len(codes) > min(MANY_ROWS, n_rows / 2))
        if is_named and 2 * counts[data.words.kinds[codes] & OTHER > 0].sum() > counts.sum():
            return not (data.words.numbers[codes] % 1 > 0).any()
        is_unique = len(data.distinct(at)) == n_rows and not data.kinds[at] & BLANK
        if self.is_text(at):  # a few names may repeat; among numbers, text that never does may be numbers with units
            return (
                is_unique or 2 * len(codes) > n_rows + 1
                if at == 0
                else is_unique and n_rows >= 5 and not self.takes_numbers
            )
        if at > 0 or not is_unique:
            return False
        if data.kinds[0] & TEXT:  # IDs such as 17 and 17b
            return n_rows >= 5 and not self.takes_numbers
        numbers = data.words.numbers[data.codes[:, 0]]
        if not (numbers % 1 == 0).all() or is_id_heading:
            return is_id_heading and bool((numbers % 1 == 0).all())  # even the row numbers 0 and 1
        if self.takes_numbers:
            return n_rows >= MANY_ROWS and bool((np.diff(numbers) == 1).all())
        return n_rows >= MANY_ROWS or (n_rows >= 3 and bool((np.diff(numbers) > 0).all()))

    def classes_rows(self) -> bool:
        """Whether the first column is a label: text unlike the next columns', and not one question among others."""
        data, firsts = self.data, self.data.codes[:1000, 0]
        has_questions = self.is_survey or (data.kinds[1:] & TEXT).any() or len(data.names) < 3
        if not self.is_text(0) or self.options.one_hot == ("all",) or (self.wanted == "levels" and has_questions):
            return False
        return not np.isin(firsts[firsts > 0], data.codes[:1000, 1:20]).all()

    def is_text(self, at: int) -> bool:
        """Whether a column is text, and not values with a few slips."""
        codes, counts = self.data.tally(at)
        are_texts = self.data.words.kinds[codes] & TEXT > 0
        if 2 * counts[are_texts].sum() <= counts.sum():
            return False
        return not _UNREAD_NUMBER.fullmatch(self.data.words.spell(codes[are_texts][:1])[0])
