"""Reading long form: each line holds an ID, one item and perhaps a value. Lines with the same ID are one row."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from sparsight.io import limits
from sparsight.io.tables.cells import Rectangle
from sparsight.io.tables.columns import read_columns
from sparsight.io.tables.effects import check_threshold_applies
from sparsight.io.tables.items import incidence, number_items
from sparsight.io.tables.joining import read_sample_list
from sparsight.io.tables.long_form import LongForm, check_header, excluded, find_value
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import places_of
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import ColumnPlan, Role, Wanted
from sparsight.io.tables.table import Table
from sparsight.io.tables.words import EMPTY, GAP, NO, OTHER, TEXT, YES, Words, encode_texts
from sparsight.io.wording import brief, count, some_of

_COMPLETE = 0.9  # the share of all pairs from which a file is taken to have a line for each


class _Values(NamedTuple):
    """A column of values, and the row and the item of each."""

    name: str
    kinds: int
    words: Words
    codes: np.ndarray
    rows: np.ndarray
    items: np.ndarray


def read_pairs(
    data: Rectangle, form: LongForm, options: TableOptions, model: ModelInputs | None, wanted: Wanted
) -> Table:
    if model is None and not options.given.keys() & {"header", "id", "item"}:
        check_header(data, form)
    if not any(map(str.isalnum, "".join(data.words.spell(data.codes[0, list(form)])))):  # such as dashes for units
        data = data.keeping(
            np.arange(len(data.codes)) > 0, f"left out {data.place} {data.lines[0]}, which names nothing"
        )
    data = _with_ids(data, form.id)
    row_names, rows = _number_rows(data, form.id)
    n_with_lines = len(row_names)
    if options.samples is not None:
        data, row_names, rows, n_with_lines = _as_listed(data, form.id, row_names, rows, Path(options.samples))
    is_item = data.words.kinds[data.codes[:, form.item]] & GAP == 0
    lines = slice(None) if is_item.all() else is_item
    item_names, items = number_items(data.words, data.codes[lines, form.item])
    present = incidence(rows[lines], items, (len(row_names), len(item_names)))
    is_complete = present.nnz > max(3, _COMPLETE * n_with_lines * len(item_names)) and len(item_names) > 1
    roles = _roles(data, form, options, model, is_complete)
    table = Table(present, item_names, row_names, data.names[form.id] if data.header else "id", lists_items=True)
    table = table.noting(f"from {count(len(items), 'pair')}", *data.notes, options=options)
    for at, role in roles.items():
        if role == "label":
            table = _with_label(table, data, at, rows)
        elif role == "value":
            values = _Values(data.names[at], data.kinds[at], data.words, data.codes[lines, at], rows[lines], items)
            if model is None:
                check_threshold_applies(options, data.kinds[[at]])
            is_pivoted = _are_answers(values, options, model, is_complete)
            table = _pivoted(table, values, model, wanted) if is_pivoted else _with_values(table, values)
    columns = [ColumnPlan(name, roles.get(at, "left out")) for at, name in enumerate(data.names)]
    return table.noting(layout="pairs", columns=(*columns, *table.plan.columns[1:]), had_header=data.header is not None)


def _roles(
    data: Rectangle, form: LongForm, options: TableOptions, model: ModelInputs | None, is_complete: bool
) -> dict[int, Role]:
    labels, values = data.choose(options.label, "--label"), data.choose(options.value, "--value")
    if {*labels, *values} & {*form}:
        raise ValueError("--label and --value cannot name the column of IDs or of items. Name another.")
    rest = sorted(set(range(len(data.names))) - {*form, *labels, *excluded(data, options)})
    if model is not None and model.plan.layout == "pairs":
        saved = {column.name: column.role for column in model.plan.columns}
        labels = [at for at in rest if saved.get(data.names[at]) == "label"] + labels
        values = values or [at for at in rest if saved.get(data.names[at]) == "value"]
        rest = [at for at in rest if data.names[at] not in saved and not model.plan.ignores_values]
    values = values or find_value(data, form, rest, is_complete, options)
    chosen: dict[Role, list[int]] = {"label": labels, "value": values, "id": [form.id], "item": [form.item]}
    return {at: role for role, columns in chosen.items() for at in columns}


def _with_ids(data: Rectangle, at: int) -> Rectangle:
    """Lines without an ID are left out, unless each ID is written once above its lines, as in merged cells."""
    if not data.kinds[at] & GAP:
        return data
    has_id = data.words.kinds[data.codes[:, at]] & GAP == 0
    ids, lacking = data.codes[has_id, at], count(int(np.sum(~has_id)), data.place)
    if not len(ids):
        raise ValueError(f"{brief(data.names[at])} holds no IDs. Name another column with --id.")
    if has_id[0] and len(np.unique(ids)) == len(ids):
        codes = data.codes.copy()
        codes[:, at] = ids[np.cumsum(has_id) - 1]
        return replace(data, codes=codes, notes=(*data.notes, f"gave {lacking} the ID above them"))
    return data.keeping(has_id, f"left out {lacking} with no ID (from {data.place} {data.lines[has_id.argmin()]})")


def _number_rows(data: Rectangle, at: int) -> tuple[list[str], np.ndarray]:
    """The IDs in the order of the file, and each line's place among them."""
    ids, number = data.codes[:, at], np.full(len(data.words.kinds), len(data.codes), np.int32)
    np.minimum.at(number, ids, np.arange(len(ids), dtype=np.int32))
    codes = ids[np.sort(number[number < len(ids)])]
    number[codes] = np.arange(len(codes))
    names = data.words.spell(codes)
    if all(map(str.isascii, names)):
        return names, number[ids]
    places: dict[str, int] = {}  # an ID may have been typed in full-width digits on some of its lines
    merged = np.array([places.setdefault(normalize("NFKC", name), len(places)) for name in names], np.int32)
    return [names[first] for first in np.unique(merged, return_index=True)[1]], merged[number[ids]]


def _as_listed(
    data: Rectangle, at: int, ids: list[str], rows: np.ndarray, path: Path
) -> tuple[Rectangle, list[str], np.ndarray, int]:
    """The lines of the listed samples, the list, each line's place in it, and how many samples have a line."""
    samples = read_sample_list(path, ids, data.names[at])
    places = np.array(places_of(ids, samples), np.int32)
    if not (n_with_lines := len(set(places.tolist()) - {-1})):
        raise ValueError(f"--samples lists none of its IDs ({some_of(ids)}). Check the list, and --id.")
    notes, rows = [f"{count(len(samples) - n_with_lines, 'listed sample')} with no {data.place}"], places[rows]
    if strays := [name for name, place in zip(ids, places, strict=True) if place < 0]:
        notes.append(f"left out {count(len(strays), 'ID')} that --samples does not list ({some_of(strays)})")
    return data.keeping(rows >= 0, *notes), samples, rows[rows >= 0], n_with_lines


def _with_label(table: Table, data: Rectangle, at: int, rows: np.ndarray) -> Table:
    given = np.flatnonzero(data.codes[:, at] != EMPTY)
    rows, codes, label = rows[given], data.codes[given, at], np.zeros(table.shape[0], np.int32)
    labelled, first = np.unique(rows, return_index=True)
    label[labelled] = codes[first]
    if clashing := [(table.row_names or [])[row] for row in np.unique(rows[label[rows] != codes])]:
        where = f"{count(len(clashing), 'ID')} ({some_of(clashing, 1)})"
        table = table.noting(f"{brief(data.names[at])} differs within {where}, so the first is used")
    return replace(table, labels=table.labels | {data.names[at]: data.words.spell(label)})


def _are_answers(values: _Values, options: TableOptions, model: ModelInputs | None, is_complete: bool) -> bool:
    """Whether the values are words, or ratings of every item, which "above 0" would all turn into yes."""
    if model is not None and model.plan.layout == "pairs":
        return not model.lists_items
    if values.kinds & TEXT:
        return bool(options.yes or not options.no)
    return is_complete and values.kinds & (OTHER | NO) == OTHER and options.threshold is None


def _with_values(table: Table, values: _Values) -> Table:
    """Yes/no values, ratings and quantities, which stay sparse. A pair is yes if any of its lines is."""
    options, name = table.plan.options, brief(values.name)
    if options.blank is None and values.kinds & (YES | NO | OTHER) == YES and (values.codes == EMPTY).any():
        raise ValueError(f"a gap under {name} may mean no or unknown. Give --blank absent or --blank missing.")
    is_counted = options.threshold is None and values.kinds & (OTHER | TEXT) == OTHER
    value_of = values.words.values(0 if is_counted else options.threshold)
    value_of[values.words.kinds & TEXT > 0] = 1 if options.no and not options.yes else np.nan
    value_of[EMPTY] = 0 if options.blank == "absent" else np.nan
    said = value_of[values.codes]
    yes, no = (incidence(values.rows[said == value], values.items[said == value], table.shape) for value in (1, 0))
    unknown = table.values - yes.maximum(no)
    notes = [f"values from {name}", *["numbers above 0 are yes (see --threshold)"] * int(is_counted)]
    notes += ["words that --no does not name are yes"] * bool(values.kinds & TEXT and options.no and not options.yes)
    if n_both := yes.multiply(no).count_nonzero():
        notes.append(f"took {count(n_both, 'pair')} with both yes and no as yes")
    result = yes + unknown * np.float32(np.nan)
    if options.blank == "missing":
        limits.check_cells(*table.shape)
        result = np.where(table.values.toarray(), result.toarray(), np.float32(np.nan))
    elif no.nnz and (n_unsaid := table.shape[0] * table.shape[1] - table.values.nnz):
        notes.append(f"took {count(n_unsaid, 'pair')} with no line as no (see --blank)")
    return replace(table, values=result).noting(*notes)


def _pivoted(table: Table, values: _Values, model: ModelInputs | None, wanted: Wanted) -> Table:
    """Other answers are laid out with a column for each item, and read as any such table is."""
    names, known = table.column_names or [], [] if model is None else [column.name for column in model.sources]
    names = [table.id_name, *names, *(name for name, at in zip(known, places_of(known, names), strict=True) if at < 0)]
    limits.check_cells(table.shape[0], len(names))
    more, ids = encode_texts(table.row_names or [])
    wide = np.zeros((table.shape[0], len(names)), np.int32)
    wide[:, 0], wide[values.rows, values.items + 1] = ids + len(values.words.kinds), values.codes
    if n_clashes := int(np.sum(wide[values.rows, values.items + 1] != values.codes)):
        table = table.noting(f"{count(n_clashes, 'answer')} gave way to a later one for the same ID and item")
    data = Rectangle(values.words.joined(more), wide, np.arange(1, len(wide) + 1), "row", names, table.plan.notes)
    read = read_columns(data, replace(table.plan.options, id=table.id_name, label=(), exclude=()), model, wanted)
    return replace(read, labels=table.labels | read.labels)
