"""Refusals of a table's values. Each names the cause, and options that give the right table."""

import shlex
from dataclasses import replace
from typing import NoReturn

import numpy as np

from sparsight.io.tables.answers import NO_ANSWER
from sparsight.io.tables.binary import ASK_ABOUT_BLANKS, ask_about_coding
from sparsight.io.tables.cells import Rectangle
from sparsight.io.tables.names import as_argument, numbered
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import FEATURES, FREE_TEXT, ColumnPlan, Wanted
from sparsight.io.tables.words import BLANK, GAP, MARK, NO, NUMBER, OTHER, T_OR_F, TEXT, UNKNOWN, VALUE, YES
from sparsight.io.wording import brief, count, some_of

_CODES_FOR_MISSING = (-999, -99, -9, -8, -7, 7, 8, 9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9999)
_FAR = 3  # times the highest other value: a code for missing stands so far apart


def refuse_values(data: Rectangle, wrong: list[int], options: TableOptions, wanted: Wanted, is_fixed: bool) -> NoReturn:
    """Say where the first unusable value is, and which options would settle it."""
    kinds = data.words.kinds[data.codes[:, wrong[0]]]
    is_wrong = kinds & (TEXT if wanted == "numbers" or options.threshold is not None else OTHER) > 0
    row = int((is_wrong if is_wrong.any() else kinds & T_OR_F > 0).argmax())
    (found, word), listed = _cell(data, row, wrong[0]), as_argument(data.names, wrong)
    others = f" The same goes for {some_of([data.names[at] for at in wrong[1:]])}." if len(wrong) > 1 else ""
    if wanted == "numbers":
        raise ValueError(f"{found}, which is not a number.{others} Give --missing={word} or --exclude {listed}.")
    codes = np.unique(np.concatenate([data.tally(at)[0] for at in wrong[:100]]))
    if question := ask_about_coding(np.unique(data.words.numbers[codes])):
        keep = f"--{'categories' if wanted == 'levels' else 'one-hot'} {listed}"
        raise ValueError(f"{found}: {question}" + f" If they are categories, give {keep}." * (not is_fixed))
    for_value = "--threshold X for yes above X"
    if len(codes) == 1 and (data.kinds[wrong] & BLANK).any():
        for_value = f"--yes={word} --blank absent if that is a tick"
    elif len(codes) == 2 and len(wrong) > 1:
        first, second = map(shlex.quote, data.words.spell(codes[np.argsort(data.words.kinds[codes] & YES == 0)]))
        for_value = f"--yes={first} --no={second} (or the reverse) for yes and no"
    elif (data.kinds[wrong] & TEXT).any():
        for_value = f"--yes, --no or --missing={word} for that value"
    remedies = [
        *([f"--header {data.lines[0]} if that is the header"] if data.header is None and row == 0 else []),
        *([f"--id {listed} if it names the rows"] if wrong == [0] else []),
        f"--exclude {listed} to leave out",
        f"--label {listed} to carry along",
        f"--one-hot {listed if len(wrong) <= 4 else 'all'} for categories",
    ]
    advice = for_value if is_fixed else f"{', '.join(remedies)}, or {for_value}"
    may_list_items = len(wrong) >= len(data.names) - 1 and len(codes) > 2 and not (options.layout or is_fixed)
    layouts = " If each line lists items, give --layout baskets; if it holds one, give --layout pairs." * may_list_items
    raise ValueError(f"{found}, which is not yes or no.{others} Give {advice}.{layouts}")


def ask_if_mostly_unread(data: Rectangle, plans: list[ColumnPlan]) -> None:
    """A table that is nearly all free text has probably been misunderstood."""
    unread = [at for at, plan in enumerate(plans) if plan.detail == FREE_TEXT]
    n_features = sum(len(plan.features) for plan in plans)
    if n_features and len(unread) <= max(2, n_features):
        return
    listed, last = as_argument(data.names, unread), as_argument(data.names, unread[-1:] or [len(plans) - 1])
    raise ValueError(
        f"it has {count(n_features, 'column')} to learn from, and the rest hold IDs, labels or free text. "
        f"If a cell lists items, give --split {last}; if a line does, give --layout baskets. "
        + (f"To go on without the text, give --exclude {listed}." if n_features else "Else check --separator.")
    )


def ask_about_doubtful_levels(
    data: Rectangle, plans: list[ColumnPlan], guessed: list[int], options: TableOptions
) -> None:
    """Refuse what only looks like levels: a slip, a code for missing, or another spelling of yes and no."""
    numeric = [at for at in guessed if not data.kinds[at] & TEXT]
    n_features = sum(plan.role in FEATURES for plan in plans)
    odd = {at: _codes_for_missing(data, at) for at in numeric}
    if 3 * sum(map(bool, odd.values())) < len(numeric):  # in a table of counts, one that stands apart is chance
        odd = {at: [code for code in codes if data.words.numbers[code] < 0] for at, codes in odd.items()}
    odd |= {
        at: _slips(data, at) for at in guessed if plans[at].role == "category" and at not in odd and not data.aliases
    }
    if doubtful := [at for at in guessed if odd.get(at)]:
        found = _cell(data, int(np.argmax(data.codes[:, doubtful[0]] == odd[doubtful[0]][0])), doubtful[0])[0]
        words = sorted(set(data.words.spell(np.concatenate([odd[at] for at in doubtful]))))[:8]
        missing = " ".join(f"--missing={shlex.quote(word)}" for word in words)
        keep = f"--{'ordered' if set(doubtful) <= set(numeric) else 'categories'} {as_argument(data.names, doubtful)}"
        raise ValueError(f"{found}, unlike its other values. Give {missing} if that is unknown, or {keep} to keep it.")
    two_valued = [at for at in guessed if len(data.tally(at)[0]) <= 2 and data.kinds[at] & VALUE]
    if 2 * len(two_valued) > n_features:
        codes = np.unique(np.concatenate([data.tally(at)[0] for at in two_valued[:100]]))
        if len(set(data.words.spell(codes))) == 2:
            refuse_values(data, two_valued, options, "levels", False)
    if lone := [at for at in guessed if len(data.tally(at)[0]) == 1 and not data.aliases]:
        refuse_values(data, lone, options, "levels", False)


def _codes_for_missing(data: Rectangle, at: int) -> list[int]:
    """Numbers such as -9 and 99 that stand apart from the rest, or the only number in a column of 0 and 1."""
    codes, counts = data.tally(at)
    numbers, is_other = data.words.numbers[codes], data.words.kinds[codes] & OTHER > 0
    usual = numbers[[number not in _CODES_FOR_MISSING for number in numbers.tolist()]]
    if counts[is_other].sum() == 1 and counts.sum() >= 20:
        return codes[is_other].tolist()
    if not len(usual) or usual.min() < 0:
        return []
    return codes[(numbers < 0) | (numbers > _FAR * max(usual.max(), 2))].tolist()


def _slips(data: Rectangle, at: int) -> list[int]:
    """Words that each occur once among yes and no, or a few words among many different numbers."""
    codes, counts = data.tally(at)
    is_text = data.words.kinds[codes] & TEXT > 0
    n_texts, n_values = counts[is_text].sum(), counts[~is_text].sum()
    are_answers = any(map(NO_ANSWER.fullmatch, data.words.spell(codes[is_text])))
    among_numbers = np.count_nonzero(data.words.kinds[codes] & NUMBER) > 12 and 4 * n_texts < n_values
    return codes[is_text].tolist() if among_numbers or (is_text.sum() == n_texts < n_values and not are_answers) else []


def settle_gaps(data: Rectangle, plain: list[int], options: TableOptions, is_training: bool) -> TableOptions:
    """The options with the meaning of the gaps in the `plain` yes/no columns, which is asked where it is in doubt."""
    kinds, found = data.kinds[plain], np.bitwise_or.reduce(data.kinds[plain], initial=0)
    never_no = not found & (NO | OTHER)
    # Where nothing says no and nothing is empty, NA may be what stands for absence: R fills a widened table with it.
    # That is asked only of a training table: in a few new rows, "1,?,1" is a question to the model.
    gaps = UNKNOWN if never_no and is_training and not found & BLANK else BLANK
    if options.blank is not None:
        if is_training and not (data.kinds & GAP).any():
            raise ValueError("--blank has no effect, as no cell is empty. Leave it out.")
        codes = np.unique(data.codes[:, plain] if options.blank == "absent" and gaps == UNKNOWN else np.empty(0, int))
        return replace(options, no=(*options.no, *data.words.spell(codes[data.words.kinds[codes] & UNKNOWN > 0])))
    if never_no and found & gaps and found & YES:
        raise ValueError(ASK_ABOUT_BLANKS)
    ticked = np.array(plain, int)[kinds & (YES | BLANK | NO | OTHER) == YES | BLANK]
    has_many_gaps = np.sum(data.codes[:, ticked] == 0, axis=0) > max(10, len(data.codes) / 4)
    if names := [data.names[at] for at in ticked[(data.kinds[ticked] & MARK > 0) | (has_many_gaps & is_training)]]:
        choice = "unticked" if (kinds & (BLANK | NO) == BLANK | NO).any() else "absent"
        raise ValueError(
            f"{some_of(names)} never says no, and a gap there may mean no or unknown. "
            f"Give --blank {choice} or --blank missing."
        )
    return replace(options, blank="missing") if found & BLANK else options


def _cell(data: Rectangle, row: int, at: int) -> tuple[str, str]:
    """Words that point to a cell, and its value as one would type it."""
    word = data.words.spell(data.codes[row, [at]])[0]
    name = data.names[at] if data.names[at] == numbered(at) else f"column '{brief(data.names[at])}'"
    return f"{name} holds '{brief(word)}' in {data.place} {data.lines[row]}", shlex.quote(brief(word))
