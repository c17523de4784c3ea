"""Long form: each line holds an ID, one item and perhaps a value. Lines with the same ID are one row."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsight.io import limits
from sparsight.io.tables.baskets import incidence, list_column, number_items
from sparsight.io.tables.cells import Rectangle
from sparsight.io.tables.columns import read_columns
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import (
    DATE,
    ID_HEADING,
    ITEM_HEADING,
    PURCHASE_HEADING,
    SAMPLE_HEADING,
    as_argument,
    has_digit,
    name_key,
    places_of,
)
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import FEATURES, ColumnPlan, Role
from sparsight.io.tables.roles import Wanted
from sparsight.io.tables.table import Table
from sparsight.io.tables.words import EMPTY, FILLED, GAP, NO, NUMBER, OTHER, TEXT, YES, encode_texts
from sparsight.io.wording import brief, count, some_of

_MAF = ["Tumor_Sample_Barcode", "Hugo_Symbol"]
_VALUE_HEADING = re.compile(
    r"(?i)values?|present|presence|rating|score|quantity|qty|counts?|n|freq(uency)?|abundance|answer|response|result|status"
)
_ABOUT_COLUMNS = {"one_hot", "categories", "ordered", "split"}
_WIDEST = 40  # of the tables that are searched for signs of long form
_SAMPLED_LINES = 20_000


class LongForm(NamedTuple):
    id: int
    item: int


def find_long_form(data: Rectangle, options: TableOptions, model: ModelInputs | None) -> LongForm | None:
    """The evidence is IDs that repeat, each with different items. If no heading tells which is which, it is asked."""
    ids, items = data.choose(options.id, "--id"), data.choose(options.item, "--item")
    is_sure = options.layout == "pairs" or bool(items or options.value or options.samples)
    has_values = any(map(_VALUE_HEADING.fullmatch, data.names[:_WIDEST]))
    if not is_sure and (options.layout or (options.given.keys() & _ABOUT_COLUMNS and not has_values)):
        return None
    was_long = model is not None and model.plan.layout == "pairs"
    for names in (model.plan.named("id")[:1] + model.plan.named("item") if model and was_long else [], _MAF):
        if len(names) == 2 and -1 not in (places := places_of(names, data.names)):
            ids, items, is_sure = ids or places[:1], items or places[1:], True
    if ids and items:
        if ids == items:
            raise ValueError("--id and --item name the same column. Name one for each.")
        return LongForm(ids[0], items[0])
    if not is_sure and (len(data.names) > _WIDEST or (model and model.share_known(data.names) and data.header)):
        return None
    if not is_sure and np.count_nonzero(data.kinds & OTHER == 0) > 0.8 * len(data.names):
        return None
    if not is_sure and list_column(data.words, data.codes[:1000], model, False) is not None:
        return None
    aside = {
        *data.choose(options.label, "--label"),
        *_excluded_columns(data, options),
        *data.choose(options.value, "--value"),
    }
    others = [at for at in range(len(data.names)) if at not in aside and not _numbers_lines(data, at)]
    keys = [at for at in others if _may_be_key(data, at)]
    if model is not None and model.lists_items:
        items = (
            items or [at for at in keys[::-1] if model.share_known(data.words.spell(data.codes[:1000, at])) > 0.5][:1]
        )
        is_sure |= bool(items) and len(others) == 2
    if is_sure and len(others) == 2:
        item = (
            items
            or [at for at in others if [at] != ids and _names_items(data, at)]
            or [at for at in others if [at] != ids]
        )
        return LongForm(next(at for at in others if at != item[-1]), item[-1])
    named_items = items or [at for at in keys if _names_items(data, at) and [at] != ids]
    named_ids = ids or [at for at in keys if at not in named_items and _names_samples(data.names[at])]
    repeating = [at for at in named_ids or keys if len(data.distinct(at)[0]) < len(data.codes)]
    forms = [LongForm(at, item) for at in repeating for item in named_items or keys if at != item]
    forms = [form for form in forms if _is_long(data, form, others, bool(named_ids), bool(named_items))]
    has_own_ids = any(at not in repeating and SAMPLE_HEADING.fullmatch(data.names[at]) for at in named_ids)
    if len(forms) == 1 and named_ids and named_items and not has_own_ids:
        return forms[0]
    if forms and len(others) == 2 and (named_ids or named_items or _look_like_pairs(data, forms[0])):
        return forms[0]
    is_doubtful = forms and (named_items or not has_own_ids) and not options.given.keys() & _ABOUT_COLUMNS
    if not is_sure and not is_doubtful:
        return None
    guesses = [
        f"--id {as_argument(data.names, [at])} --item {as_argument(data.names, [item])}" for at, item in forms[:3]
    ]
    raise ValueError(
        f"its columns ({some_of(data.names, 8)}) are not yes or no, and it seems to be in long form (--layout pairs), "
        "with one item on each line. Name the columns "
        f"with --id and --item{', such as ' * bool(guesses)}{' or '.join(guesses)}."
        + " If each line is a row of its own, give --layout table."
        * (not is_sure)
    )


def _names_samples(name: str) -> bool:
    return bool(SAMPLE_HEADING.fullmatch(name) or ID_HEADING.fullmatch(name))


def _names_items(data: Rectangle, at: int) -> bool:
    is_tidy = [name.casefold() for name in data.names[at : at + 2]] in (["name", "value"], ["key", "value"])
    return is_tidy or bool(ITEM_HEADING.fullmatch(data.names[at]))


def _numbers_lines(data: Rectangle, at: int) -> bool:
    is_unnamed = at == 0 and (
        not data.header or data.header[0].lower() in ("", "unnamed: 0", "index", "#", "row", "x", "...1")
    )
    return is_unnamed and len(data.names) > 2 and bool((np.diff(data.words.numbers[data.codes[:, 0]]) > 0).all())


def _may_be_key(data: Rectangle, at: int) -> bool:
    codes = data.codes[:100, at]
    is_named = _names_samples(data.names[at]) and at == 0
    if not (data.kinds[at] & OTHER or is_named) or (
        np.mean(data.words.numbers[codes] % 1 > 0) > 0.3 and not _names_items(data, at)
    ):
        return False
    return not all(map(DATE.fullmatch, data.words.spell(codes[:10]))) and not _VALUE_HEADING.fullmatch(data.names[at])


def _varies(data: Rectangle, at: int, within: int) -> bool:
    """Whether a column has different values under one ID, judged on some IDs from all over the file."""
    ids = data.codes[:, within]
    codes = data.codes[ids % max(1, len(ids) // _SAMPLED_LINES) == ids[0] % max(1, len(ids) // _SAMPLED_LINES)]
    return _n_pairs(codes, within, at) > len(np.unique(codes[:, within]))


def _n_pairs(codes: np.ndarray, first: int, second: int) -> int:
    return len(np.unique(codes[:, first].astype(np.int64) << 32 | codes[:, second]))


def _is_long(data: Rectangle, form: LongForm, others: list[int], is_id_named: bool, is_item_named: bool) -> bool:
    codes, rest = data.codes[:_SAMPLED_LINES], [at for at in others if at not in form]
    if is_id_named and is_item_named and not rest:
        return True
    if not is_id_named and (
        len(rest) > (4 if is_item_named else 2) or (rest and form.id > form.item and not is_item_named)
    ):
        return False
    if not is_item_named and not data.kinds[form.item] & TEXT:  # numbers may be items, but are mostly counts or answers
        is_many = len(np.unique(codes[:, form.item])) > 10 and form.item == form.id + 1
        if not (is_many and not data.header) and (rest or not (is_id_named or _look_like_pairs(data, form))):
            return False
    elif not is_id_named and not is_item_named and np.isin(codes[:, form.id], codes[:, form.item]).mean() > 0.5:
        return False
    n_flags = sum(not data.kinds[at] & OTHER and _varies(data, at, form.id) for at in rest)
    n_repeats = len(data.codes) - len(data.distinct(form.id)[0])
    is_common = (is_id_named and is_item_named) or n_repeats > 0.2 * len(data.codes)
    return (
        n_flags <= 1
        and bool(is_common)
        and 2 * _n_pairs(codes, *form) > len(codes)
        and _varies(data, form.item, form.id)
    )


def _look_like_pairs(data: Rectangle, form: LongForm) -> bool:
    """Any two columns of categories or counts might be pairs, so those without headings must show a sign of it."""
    ids, items = (np.unique(data.codes[:1000, at]) for at in form)
    are_together = np.count_nonzero(np.diff(data.codes[:, form.id])) < len(data.distinct(form.id)[0])
    has_numbered_ids = np.mean(list(map(has_digit, data.words.spell(ids)))) > 0.5
    if not (are_together or (has_numbered_ids and np.mean(data.words.kinds[items] & TEXT > 0) > 0.5)):
        return False
    # Numbered IDs may equal numbered items, but a few numbers in both columns are answers on a scale.
    return not np.isin(ids, items).any() or bool(has_numbered_ids and len(ids) > 10)


def _excluded_columns(data: Rectangle, options: TableOptions) -> list[int]:
    """--exclude names items, or else columns."""
    parts = [part.strip() for text in options.exclude for part in (text, *text.split(","))]
    return [at for at in places_of(parts, data.names) if at >= 0]


def _value_column(
    data: Rectangle, form: LongForm, rest: list[int], is_complete: bool, options: TableOptions
) -> int | None:
    rest = [at for at in rest if data.kinds[at] & FILLED and not _numbers_lines(data, at)]
    named = [
        at for at in rest if _VALUE_HEADING.fullmatch(data.names[at]) and not (data.kinds[at] & TEXT and len(rest) > 3)
    ]
    if len(named) == 1 and (is_complete or not data.kinds[named[0]] & TEXT or data.names[named[0]].lower() != "status"):
        return named[0]
    rest = [at for at in rest if len(rest) == 1 or _varies(data, at, form.id)]
    if options.threshold is not None or options.yes or options.no:
        doubtful = named or [at for at in rest if options.threshold is None or not data.kinds[at] & TEXT]
        if len(doubtful) == 1:
            return doubtful[0]
    elif is_complete and len(rest) == 1:  # if every ID has a line for every item, a line alone says nothing
        return rest[0]
    else:
        say_no = [at for at in rest if data.kinds[at] & NO and (len(rest) == 1 or not data.kinds[at] & OTHER)]
        doubtful = rest if is_complete else named or say_no * (not PURCHASE_HEADING.fullmatch(data.names[form.id]))
    if not doubtful or data.names[form.item] == _MAF[1]:
        return None
    choices = " or ".join(f"--value {as_argument(data.names, [at])}" for at in doubtful[:4])
    escape = f"--exclude {','.join(brief(data.names[at]) for at in doubtful[:40])!r}"
    raise ValueError(
        f"{some_of([data.names[at] for at in doubtful])} may tell whether a line means yes. "
        f"Give {choices}, or {escape} if every line does."
    )


def read_pairs(
    data: Rectangle,
    form: LongForm,
    options: TableOptions,
    model: ModelInputs | None,
    wanted: Wanted,
    samples: list[str] | None,
) -> tuple[Table, TableOptions]:
    """The table, and the options that are still to be applied to it."""
    _check_header(data, form, options, model)
    data, notes = _with_ids(data, form)
    row_names, rows, firsts = _number_rows(data, form.id, samples)
    is_item = (data.words.kinds[data.codes[:, form.item]] & GAP == 0) & (rows >= 0)
    if n_unlisted := int(np.sum(rows < 0)):
        strays = some_of(data.words.spell(np.unique(data.codes[rows < 0, form.id])))
        notes.append(f"left out {count(n_unlisted, data.place)} of IDs that --samples does not list ({strays})")
    if samples is not None:
        notes.append(f"{count(int(np.sum(firsts < 0)), 'listed sample')} with no {data.place}")
    lines = slice(None) if is_item.all() else is_item
    items, columns = number_items(data.words, data.codes[lines, form.item])
    present = incidence(rows[lines], columns, (len(row_names), len(items)))
    roles = _roles(
        data, form, options, model, present.nnz > 0.9 * np.count_nonzero(firsts >= 0) * len(items) and len(items) > 1
    )
    file_columns = [ColumnPlan(name, roles.get(at, "left out")) for at, name in enumerate(data.names)]
    labels = {}
    for at in (at for at, role in roles.items() if role == "label"):
        label = np.zeros(len(row_names), np.int32)
        given = np.flatnonzero((data.codes[:, at] != EMPTY) & (rows >= 0))[::-1]
        label[rows[given]] = data.codes[given, at]
        labels[data.names[at]] = data.words.spell(label)
        if len(clashes := np.unique(rows[given][label[rows[given]] != data.codes[given, at]])):
            clashing = some_of([row_names[row] for row in clashes], 1)
            notes.append(
                f"{brief(data.names[at])} differs within {count(len(clashes), 'ID')} ({clashing}): took the first"
            )
    table = Table(present, items, row_names, data.names[form.id] if data.header else "id", labels, lists_items=True)
    table = table.noting(f"from {count(len(columns), 'pair')}", *data.notes, *notes, options=options)
    columns_named = {name_key(data.names[at]) for at in _excluded_columns(data, options)}
    left = [
        ",".join(part for part in text.split(",") if name_key(part) not in columns_named)
        for text in options.exclude
        if name_key(text) not in columns_named
    ]
    for at in (at for at, role in roles.items() if role == "value"):
        table = _with_values(table, data, at, data.codes[lines, at], (rows[lines], columns), model, wanted)
    features = [column for column in table.plan.columns if column.role in FEATURES or column.role == "left out"]
    table = table.noting(layout="pairs", columns=(*file_columns, *features), had_header=True)
    return table, replace(options, exclude=tuple(filter(None, left)))


def _roles(
    data: Rectangle, form: LongForm, options: TableOptions, model: ModelInputs | None, is_complete: bool
) -> dict[int, Role]:
    labels, values = data.choose(options.label, "--label"), data.choose(options.value, "--value")
    if {*labels, *values} & {*form}:
        raise ValueError("--label and --value cannot name the column of IDs or of items. Name another.")
    rest = [at for at in range(len(data.names)) if at not in {*form, *labels, *_excluded_columns(data, options)}]
    if model is not None and model.plan.layout == "pairs":
        saved = {
            role: [at for at in places_of(model.plan.named(role), data.names) if at in rest]
            for role in ("label", "value", "left out")
        }
        labels, values = labels + saved["label"], values or saved["value"]
        rest = [at for at in rest if at not in saved["label"] + saved["left out"] and not model.plan.ignores_values]
    if (
        not values
        and (value := _value_column(data, form, rest, is_complete and len(data.codes) > 3, options)) is not None
    ):
        values = [value]
    chosen: dict[Role, list[int]] = {"label": labels, "value": values, "id": [form.id], "item": [form.item]}
    return {at: role for role, columns in chosen.items() for at in columns}


def _check_header(data: Rectangle, form: LongForm, options: TableOptions, model: ModelInputs | None) -> None:
    """Both columns may be names, so that a first line of words found nowhere else may be a header or a pair."""
    first = [data.names[at] for at in form] if data.header else data.words.spell(data.codes[0, list(form)])
    is_plain = data.kinds[form.id] & FILLED == TEXT | OTHER and not has_digit(
        data.words.spell(data.codes[-1:, form.id])[0]
    )
    is_named = (
        _names_samples(first[0]) or ITEM_HEADING.fullmatch(first[1]) or options.given.keys() & {"header", "id", "item"}
    )
    is_new = data.header or np.count_nonzero(np.isin(data.codes, data.codes[0])) == len(data.names)
    if len(data.names) == 2 and data.place == "line" and is_plain and not is_named and is_new and model is None:
        line = data.lines[0] - bool(data.header)
        raise ValueError(
            f"line {line} ({some_of(first)}) may be a header or a pair. Give --header {line} or --header 0."
        )


def _with_ids(data: Rectangle, form: LongForm) -> tuple[Rectangle, list[str]]:
    """Lines without an ID are left out, unless each ID is written once above its lines, as in merged cells."""
    has_id = data.words.kinds[data.codes[:, form.id]] & GAP == 0
    if has_id.all():
        return data, []
    ids, lacking = data.codes[has_id, form.id], count(int(np.sum(~has_id)), data.place)
    if has_id[0] and len(np.unique(ids)) == len(ids):
        codes = data.codes.copy()
        codes[:, form.id] = ids[np.cumsum(has_id) - 1]
        return replace(data, codes=codes), [f"gave {lacking} the ID above them"]
    if not len(ids):
        raise ValueError(f"{brief(data.names[form.id])} holds no IDs. Name another column with --id.")
    note = f"left out {lacking} with no ID (from {data.place} {data.lines[has_id.argmin()]})"
    return replace(data, codes=data.codes[has_id], lines=data.lines[has_id]), [note]


def _number_rows(data: Rectangle, at: int, samples: list[str] | None) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The rows' names in the order of the file or of the list, each line's row or -1, and each row's code or -1."""
    ids = data.codes[:, at]
    first_line = np.full(len(data.words.kinds), -1, np.int32)
    first_line[ids[::-1]] = np.arange(len(ids), dtype=np.int32)[::-1]
    codes = ids[np.sort(first_line[first_line >= 0])]
    names, row_of = data.words.spell(codes), np.full(len(first_line), -1, np.int32)
    places = np.arange(len(codes)) if samples is None else np.array(places_of(names, samples))
    if places.max() < 0:
        raise ValueError(f"--samples lists none of its IDs ({some_of(names)}). Check the list, and --id.")
    row_of[codes], firsts = places, np.full(len(samples or names), -1)
    firsts[places[places >= 0]] = codes[places >= 0]
    return samples or names, row_of[ids], firsts


def _with_values(
    table: Table,
    data: Rectangle,
    at: int,
    codes: np.ndarray,
    places: tuple[np.ndarray, np.ndarray],
    model: ModelInputs | None,
    wanted: Wanted,
) -> Table:
    """Yes/no values, ratings and quantities stay sparse. Other answers are laid out as a table, and read as one."""
    options, name, kinds = table.plan.options, brief(data.names[at]), data.kinds[at]
    is_dense = table.values.nnz > 0.9 * table.shape[0] * table.shape[1]
    only_no = bool(options.no) and not options.yes and bool(kinds & TEXT)
    are_answers = (kinds & TEXT and not only_no) or (
        is_dense and kinds & OTHER and not kinds & NO and options.threshold is None
    )
    if not model.lists_items if model is not None and model.plan.layout == "pairs" else are_answers:
        return _pivoted(table, data, codes, places, model, wanted)
    threshold = 0.0 if options.threshold is None and kinds & OTHER and kinds & NUMBER else options.threshold
    value_of = data.words.values(threshold)
    value_of[data.words.kinds & TEXT > 0] = 1 if only_no else np.nan
    value_of[EMPTY] = 0 if options.blank == "absent" else np.nan
    values = value_of[codes]
    if options.blank is None and not kinds & (NO | OTHER) and kinds & YES and (codes == EMPTY).any():
        raise ValueError(
            f"{name} has marks and gaps, and a gap may mean no or unknown. Give --blank absent or --blank missing."
        )
    yes, no, unknown = (
        incidence(places[0][are], places[1][are], table.shape) for are in (values == 1, values == 0, np.isnan(values))
    )
    unknown = unknown - unknown.multiply((yes + no) > 0)
    unknown.eliminate_zeros()
    notes = [f"values from {name}" + ", which is yes but for --no" * only_no]
    notes += ["numbers above 0 are yes (see --threshold)"] * (threshold != options.threshold)
    if n_both := yes.multiply(no).count_nonzero():
        notes.append(f"took {count(n_both, 'pair')} with both yes and no as yes")
    result = (yes + unknown * np.float32(np.nan)).tocsr()
    if options.blank == "missing":
        limits.check_cells(*table.shape)
        result = np.where(table.values.toarray(), result.toarray(), np.float32(np.nan))
    elif no.nnz and (n_unsaid := table.shape[0] * table.shape[1] - table.values.nnz):
        notes.append(f"took {count(n_unsaid, 'pair')} with no {data.place} as no (see --blank)")
    return replace(table, values=result).noting(*notes)


def _pivoted(
    table: Table,
    data: Rectangle,
    codes: np.ndarray,
    places: tuple[np.ndarray, np.ndarray],
    model: ModelInputs | None,
    wanted: Wanted,
) -> Table:
    names = table.column_names or []
    if model is not None:  # an item with no line is not a lacking column
        known = [column.name for column in model.sources]
        names = names + [name for name, at in zip(known, places_of(known, names), strict=True) if at < 0]
    limits.check_cells(table.shape[0], len(names))
    wide = np.zeros((table.shape[0], len(names) + 1), np.int32)
    wide[places[0], places[1] + 1] = codes
    n_clashes = int(np.sum(wide[places[0], places[1] + 1] != codes))
    more, ids = encode_texts(table.row_names or [])
    wide[:, 0] = ids + len(data.words.kinds)
    lines = np.arange(1, len(wide) + 1)
    options = replace(table.plan.options, id=table.id_name, label=(), exclude=())
    read = read_columns(
        Rectangle(data.words.joined(more), wide, lines, "row", [table.id_name, *names]), options, model, wanted
    )
    notes = [f"{count(n_clashes, 'answer')} gave way to a later one for the same ID and item"] * bool(n_clashes)
    read = read.noting(*table.plan.notes, *notes, options=replace(table.plan.options, blank=read.plan.options.blank))
    return replace(read, labels=table.labels | read.labels)
