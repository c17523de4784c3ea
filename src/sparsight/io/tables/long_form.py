"""Whether a table is in long form, and which of its columns hold the IDs, the items and the values."""

import re
from typing import NamedTuple

import numpy as np

from sparsight.io.tables.cells import Rectangle
from sparsight.io.tables.layout import has_list_column
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import (
    DATE,
    ID_HEADING,
    ITEM_HEADING,
    PURCHASE_HEADING,
    SAMPLE_HEADING,
    as_argument,
    has_digit,
    places_of,
)
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.words import FILLED, NO, OTHER, TEXT
from sparsight.io.wording import some_of

_MAF = ["Tumor_Sample_Barcode", "Hugo_Symbol"]
_VALUE_HEADING = re.compile(
    r"(?i)values?|present|presence|rating|score|quantity|qty|counts?|n|freq(uency)?|abundance|answer|response|result"
)
_LINE_HEADINGS = ("", "unnamed: 0", "index", "#", "row", "x", "...1")
_WIDEST = 40  # of the tables that are searched for signs of long form
_SAMPLED_LINES = 20_000


class LongForm(NamedTuple):
    id: int
    item: int


def find_long_form(data: Rectangle, options: TableOptions, model: ModelInputs | None) -> LongForm | None:
    """The evidence is IDs that repeat, each with different items. If no heading tells which is which, it is asked."""
    ids, items = data.choose(options.id, "--id"), data.choose(options.item, "--item")
    is_sure = options.layout == "pairs" or bool(items or options.value or options.samples)
    if options.layout and not is_sure:
        return None
    in_training = [] if model is None else model.plan.named("id")[:1] + model.plan.named("item")
    for names in (in_training, _MAF):
        if len(names) == 2 and -1 not in (places := places_of(names, data.names)):
            ids, items = ids or places[:1], items or places[1:]
    if ids and ids == items:
        raise ValueError("--id and --item name the same column. Name one for each.")
    if ids and items:
        return LongForm(ids[0], items[0])
    codes_columns = bool(options.given.keys() & {"one_hot", "categories", "ordered", "split"})
    if not is_sure and _is_plainly_wide(data, model, codes_columns):
        return None
    aside = {*data.choose(options.label, "--label"), *data.choose(options.value, "--value"), *excluded(data, options)}
    others = [at for at in range(len(data.names)) if at not in aside and not _numbers_lines(data, at)]
    keys = [at for at in others if _may_be_key(data, at)]
    if model is not None and model.lists_items and not items:
        items = [at for at in keys if model.share_known(data.words.spell(data.codes[:1000, at])) > 0.5][-1:]
    items = items or [at for at in keys if _names_items(data, at) and [at] != ids]
    if len(others) == 2 and (is_sure or (items and model is not None)):
        item = [at for at in (*others, *items) if [at] != ids][-1]
        return LongForm(next(at for at in others if at != item), item)
    repeating = [at for at in keys if min(1, len(others) - 2) < len(data.distinct(at)) < len(data.codes)]
    named = ids or [at for at in keys if at not in items and _names_samples(data.names[at])]
    has_own_ids = any(
        len(data.distinct(at)) == len(data.codes) and SAMPLE_HEADING.fullmatch(data.names[at]) for at in named
    )
    forms = [LongForm(at, item) for at in ids or repeating for item in items or keys if at != item]
    forms = [form for form in forms if _is_long(data, form, others, form.id in named, bool(items))]
    forms = [form for form in forms if form.id in named] or forms
    ids = [form.id for form in forms if form.id in named]
    if len(forms) == 1 and ids and items and not has_own_ids:
        return forms[0]
    if forms and len(others) == 2 and (ids or items or _look_like_pairs(data, forms[0])):
        return forms[0]
    if not is_sure and (not forms or codes_columns or (has_own_ids and not items)):
        return None
    likeliest = sorted(
        forms, key=lambda form: (not data.kinds[form.item] & TEXT, form.id > form.item, -len(data.distinct(form.item)))
    )
    guesses = [
        f"--id {as_argument(data.names, [at])} --item {as_argument(data.names, [item])}" for at, item in likeliest
    ]
    raise ValueError(
        f"its columns ({some_of(data.names, 8)}) are not yes or no, and it seems to be in long form (--layout pairs), "
        f"with one item on each line. Name the columns with --id and --item{', such as ' * bool(guesses)}"
        f"{' or '.join(guesses[:3])}.{' If each line is a row of its own, give --layout table.' * (not is_sure)}"
    )


def find_value(data: Rectangle, form: LongForm, rest: list[int], is_complete: bool, options: TableOptions) -> list[int]:
    """The column among the `rest` that tells whether a line means yes, if there is one. In doubt it is asked.

    If the form `is_complete`, with a line for every ID and item, a line alone says nothing.
    """
    if data.names[form.item] == _MAF[1]:  # each line is a mutation, whatever its score
        return []
    rest = [at for at in rest if data.kinds[at] & FILLED and not _numbers_lines(data, at)]
    named = [at for at in rest if _VALUE_HEADING.fullmatch(data.names[at])]
    if len(named) == 1:
        return named
    varying = [at for at in rest if len(rest) == 1 or _varies(data, at, form.id)]
    if is_complete or options.given.keys() & {"threshold", "yes", "no"}:
        doubtful = named or [at for at in varying if options.threshold is None or not data.kinds[at] & TEXT]
        if len(doubtful) == 1:
            return doubtful
    elif PURCHASE_HEADING.fullmatch(data.names[form.id]):  # a line of an order is a purchase, whatever else it says
        doubtful = named
    else:
        may_say_no = [at for at in varying if len(varying) == 1 or not data.kinds[at] & OTHER]
        doubtful = named or [at for at in may_say_no if data.kinds[at] & NO or data.names[at].lower() == "status"]
    if not doubtful:
        return []
    choices = " or ".join(f"--value {as_argument(data.names, [at])}" for at in doubtful[:4])
    raise ValueError(
        f"{some_of([data.names[at] for at in doubtful])} may tell whether a line means yes. Give {choices}, "
        f"or --exclude {','.join(data.names[at] for at in doubtful)!r} if every line does."
    )


def excluded(data: Rectangle, options: TableOptions) -> list[int]:
    """The columns that --exclude names. The rest of what it names are items."""
    parts = [part.strip() for text in options.exclude for part in (text, *text.split(","))]
    return [at for at in places_of(parts, data.names) if at >= 0]


def check_header(data: Rectangle, form: LongForm) -> None:
    """Both columns may hold names, so that a first line of words found nowhere else may be a header or a pair."""
    if len(data.names) > 2 or data.place != "line" or has_digit(data.words.spell(data.codes[-1:, form.id])[0]):
        return
    first = [data.names[at] for at in form] if data.header else data.words.spell(data.codes[0, list(form)])
    is_new = data.header or np.count_nonzero(np.isin(data.codes, data.codes[0])) == 2
    if is_new and not (_names_samples(first[0]) or ITEM_HEADING.fullmatch(first[1])):
        line = data.lines[0] - bool(data.header)
        raise ValueError(
            f"line {line} ({some_of(first)}) may be a header or a pair. Give --header {line} or --header 0."
        )


def _is_plainly_wide(data: Rectangle, model: ModelInputs | None, codes_columns: bool) -> bool:
    if len(data.names) > _WIDEST or np.mean(data.kinds & OTHER == 0) > 0.8 or data.aliases:
        return True
    if codes_columns and not any(map(_VALUE_HEADING.fullmatch, data.names)):
        return True
    is_known = model is not None and model.share_known(data.names) > 0 and (bool(data.header) or not model.lists_items)
    return is_known or has_list_column(data.words, data.codes[:1000], model, False)


def _names_samples(name: str) -> bool:
    return bool(SAMPLE_HEADING.fullmatch(name) or ID_HEADING.fullmatch(name))


def _names_items(data: Rectangle, at: int) -> bool:
    is_from_tidyr = [name.casefold() for name in data.names[at : at + 2]] in (["name", "value"], ["key", "value"])
    return is_from_tidyr or bool(ITEM_HEADING.fullmatch(data.names[at]))


def _numbers_lines(data: Rectangle, at: int) -> bool:
    is_unnamed = at == 0 and len(data.names) > 2 and (not data.header or data.header[0].lower() in _LINE_HEADINGS)
    return is_unnamed and bool((np.diff(data.words.numbers[data.codes[:, 0]]) > 0).all())


def _may_be_key(data: Rectangle, at: int) -> bool:
    """Yes/no values, measurements and dates are neither IDs nor items."""
    name, codes = data.names[at], data.codes[:100, at]
    if _names_items(data, at) or (at == 0 and _names_samples(name)):
        return at == 0 or bool(data.kinds[at] & OTHER)
    is_measured = np.mean(data.words.numbers[codes] % 1 > 0) > 0.3 or _VALUE_HEADING.fullmatch(name)
    return (
        bool(data.kinds[at] & OTHER) and not is_measured and not all(map(DATE.fullmatch, data.words.spell(codes[:9])))
    )


def _is_long(data: Rectangle, form: LongForm, others: list[int], is_id_named: bool, is_item_named: bool) -> bool:
    """The fewer headings there are, the more the cells must show."""
    codes, rest = data.codes[:_SAMPLED_LINES], [at for at in others if at not in form]
    n_lines, n_ids, n_items = len(data.codes), *(len(data.distinct(at)) for at in form)
    if is_id_named and is_item_named and not rest:
        return n_ids < n_lines
    if not (is_id_named and is_item_named) and (n_ids > 0.8 * n_lines or n_items > 0.9 * n_lines > 20):
        return False
    is_narrow = len(rest) <= (4 if is_item_named else 2) and (form.id < form.item or is_item_named or not rest)
    if not (is_id_named or is_narrow or (n_ids >= 10 and _are_together(data, form.id))):
        return False
    if not is_item_named and not data.kinds[form.item] & TEXT:  # numbers are mostly counts or answers, not items
        is_second = not data.header and form == (0, 1) and n_items > 10
        if not is_second and (rest or not (is_id_named or _look_like_pairs(data, form))):
            return False
    elif not (is_id_named or is_item_named) and np.isin(codes[:, form.id], codes[:, form.item]).mean() > 0.5:
        return False  # two questions with the same answers
    n_flags = sum(not data.kinds[at] & OTHER and _varies(data, at, form.id) for at in rest)
    return n_flags <= 1 and 2 * _count_pairs(codes, *form) > len(codes) and _varies(data, form.item, form.id)


def _look_like_pairs(data: Rectangle, form: LongForm) -> bool:
    """Any two columns of categories or counts might be pairs, so those without headings must show a sign of it."""
    ids, items = (np.unique(data.codes[:1000, at]) for at in form)
    has_numbered_ids = np.mean(list(map(has_digit, data.words.spell(ids)))) > 0.5
    if not (_are_together(data, form.id) or (has_numbered_ids and np.mean(data.words.kinds[items] & TEXT > 0) > 0.5)):
        return False
    # Numbered IDs may equal numbered items, but a few numbers in both columns are answers on a scale.
    return not np.isin(ids, items).any() or bool(has_numbered_ids and len(ids) > 10)


def _are_together(data: Rectangle, at: int) -> bool:
    return bool(np.count_nonzero(np.diff(data.codes[:, at])) < len(data.distinct(at)))


def _varies(data: Rectangle, at: int, within: int) -> bool:
    """Whether a column has different values under one ID, judged on some IDs from all over the file."""
    ids, step = data.codes[:, within], max(1, len(data.codes) // _SAMPLED_LINES)
    codes = data.codes[ids % step == ids[0] % step]
    return _count_pairs(codes, within, at) > len(np.unique(codes[:, within]))


def _count_pairs(codes: np.ndarray, first: int, second: int) -> int:
    return len(np.unique(codes[:, first].astype(np.int64) << 32 | codes[:, second]))
