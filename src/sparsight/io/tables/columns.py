"""A rectangle of words becomes a table of numbers, by the plan for its columns."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sparsight.io import limits
from sparsight.io.tables.answers import NO_ANSWER, split_answers
from sparsight.io.tables.cells import Rectangle
from sparsight.io.tables.effects import check_threshold_applies
from sparsight.io.tables.evidence import ColumnEvidence
from sparsight.io.tables.items import incidence
from sparsight.io.tables.layout import with_series_joined
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import item_key
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import FEATURES, GAPS_UNKNOWN, ColumnPlan, ReadingPlan, Wanted
from sparsight.io.tables.questions import settle_gaps
from sparsight.io.tables.roles import plan_columns
from sparsight.io.tables.table import Table
from sparsight.io.tables.words import BLANK, EMPTY, GAP, NO, TEXT, UNKNOWN, YES
from sparsight.io.wording import brief, count, made_unique, some_of


def read_columns(data: Rectangle, options: TableOptions, model: ModelInputs | None, wanted: Wanted) -> Table:
    """Work out the plan for a table with a row for each sample, and apply it."""
    in_file = data.header
    if wanted != "numbers" and not (options.layout or options.given.keys() & {"one_hot", "categories"}):
        data = with_series_joined(data, model)
    if model is not None and not (model.lists_items and len(data.names) != model.n_features):
        header = model.name_columns(data.header, len(data.names))
        if header is not data.header:
            data = replace(data, header=header, notes=(*data.notes, "columns matched by position"))
    columns = plan_columns(ColumnEvidence(data, options, wanted, model))
    if model is None:
        check_threshold_applies(options, data.kinds[[plan.role in ("yes/no", "number") for plan in columns]])
    if wanted != "numbers":
        plain, given = [at for at, plan in enumerate(columns) if plan.role == "yes/no"], options
        options = settle_gaps(data, plain, given, is_training=model is None)
        data = data if options.no == given.no else replace(data, words=data.words.meaning(options))
    plan = ReadingPlan(columns=tuple(columns), notes=data.notes, options=options, had_header=data.header is not None)
    table = _apply(data, plan, wanted == "numbers")
    ids = [at for at, column in enumerate(columns) if column.role == "id"]
    labels = {column.name: data.texts(at) for at, column in enumerate(columns) if column.role == "label"}
    id_name = data.names[ids[0]] if ids and in_file and in_file[ids[0]] else "id"
    is_named = data.header is not None or table.column_names != data.names
    table = replace(table, row_names=data.texts(ids[0]) if ids else None, id_name=id_name, labels=labels)
    if ids and (n_repeats := len(data.codes) - len(data.distinct(ids[0]))):
        table = table.noting(f"kept {count(n_repeats, 'row')} with the ID of an earlier one")
    return table if is_named else replace(table, column_names=None)


def _apply(data: Rectangle, plan: ReadingPlan, keep_numbers: bool) -> Table:
    used = {at: column for at, column in enumerate(plan.columns) if column.role in FEATURES}
    if [column.role for column in used.values()] == ["several answers"]:  # the file is baskets, each in one cell
        ((at, column),) = used.items()
        codes, rows = np.unique(data.codes[:, at], return_inverse=True)
        columns = tuple(other._replace(levels=()) for other in plan.columns)
        plan = replace(plan, layout="baskets", columns=columns)
        return Table(_answers(data, codes, column)[0][rows], list(column.levels), lists_items=True, plan=plan)
    value_of = data.words.values(plan.options.threshold, keep_numbers)
    value_of[EMPTY] = 0 if plan.options.blank == "absent" else np.nan
    widths = [len(column.features) for column in used.values()]
    limits.check_cells(len(data.codes), sum(widths))
    sources = np.repeat(list(used), widths)
    values, notes = np.empty((len(data.codes), len(sources)), value_of.dtype), []
    is_run = np.array_equal(sources, np.arange(len(sources)) + sources[0])
    for block in data.blocks:
        codes = data.codes[block, sources[0] : sources[-1] + 1] if is_run else data.codes[block].take(sources, axis=1)
        value_of.take(codes, out=values[block], mode="clip")
    for (at, column), end, width in zip(used.items(), np.cumsum(widths), widths, strict=True):
        if column.role == "count" and not data.kinds[at] & (TEXT | GAP):
            values[:, end - 1] = data.words.numbers[data.codes[:, at]]
        elif column.role not in ("yes/no", "number"):
            rows = np.searchsorted(codes := data.distinct(at), data.codes[:, at])
            coded, strays = _coded(data, codes, column, plan.options.blank)
            values[:, end - width : end] = coded[rows]
            if strays and column.role == "ordered" and all(map(NO_ANSWER.fullmatch, strays)):
                notes.append(f"in {brief(column.name)}, took {some_of(strays)} as missing")
            elif strays:
                gaps = ", which count as missing" * (column.role not in ("one-hot", "several answers"))
                notes.append(f"{brief(column.name)} has values that the model does not know ({some_of(strays)}){gaps}")
    names = made_unique([name for column in used.values() for name in column.features])
    return Table(values, names, plan=replace(plan, notes=(*plan.notes, *notes)))


def _coded(data: Rectangle, codes: np.ndarray, column: ColumnPlan, blank: str | None) -> tuple[np.ndarray, list[str]]:
    """The features of each of a column's different words, and the words that the plan has no place for."""
    kinds, texts = data.words.kinds[codes], data.words.spell(codes)
    place_of = {item_key(level): at for at, level in enumerate(column.levels)}
    places, is_gap = np.array([place_of.get(item_key(text), -1) for text in texts]), kinds & GAP > 0
    if column.role == "several answers":
        answers, strays = _answers(data, codes, column)
        return np.where((kinds & UNKNOWN > 0)[:, None], np.nan, answers.toarray()), strays
    if column.role == "one-hot":
        is_unknown = is_gap & ((codes != EMPTY) | (blank != "absent"))
        coded = np.where(is_unknown[:, None], np.nan, places[:, None] == np.arange(len(place_of)))
        return coded, data.words.spell(codes[(places < 0) & ~is_gap])
    if column.role == "tick box":  # R writes NA for an empty box
        is_empty = kinds & (BLANK if EMPTY in codes else GAP) > 0
        is_yes = (places >= 0) | (kinds & YES > 0) | ((kinds & TEXT > 0) & (not column.levels))
        is_no = (kinds & NO > 0) | (is_empty & (column.detail != GAPS_UNKNOWN) & (np.array(texts) != "?"))
        coded = np.select([is_yes, is_no], [1, 0], np.nan)
    elif column.role == "count":
        coded = np.where(
            kinds & GAP, np.where((codes == EMPTY) & (blank == "absent"), 0, np.nan), data.words.numbers[codes]
        )
    else:
        coded = np.where(places < 0, np.nan, places)
    return coded[:, None], data.words.spell(codes[np.isnan(coded) & ~is_gap])


def _answers(data: Rectangle, codes: np.ndarray, column: ColumnPlan) -> tuple[sparse.csr_array, list[str]]:
    place_of = {item_key(level): at for at, level in enumerate(column.levels)}
    whole = sorted((level for level in column.levels if column.detail in level), key=len, reverse=True)
    given = np.flatnonzero(data.words.kinds[codes] & GAP == 0)
    lists = [split_answers(cell, column.detail, whole) for cell in data.words.spell(codes[given])]
    answers = [answer for answers in lists for answer in answers]
    known = {answer: place_of.get(item_key(answer), -1) for answer in set(answers)}
    places, rows = np.array([known[answer] for answer in answers], int), np.repeat(given, list(map(len, lists)))
    strays = sorted(answer for answer, place in known.items() if place < 0)
    return incidence(rows[places >= 0], places[places >= 0], (len(codes), len(place_of))), strays
