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
from sparsight.io.tables.words import BLANK, GAP, MARK, NO, NUMBER, OTHER, T_OR_F, TEXT, UNKNOWN, YES
from sparsight.io.wording import brief, some_of

_MISSING_CODES = (-999, -99, -9, -8, 8, 9, 77, 88, 98, 99, 999, 9999)


def refuse_values(data: Rectangle, wrong: list[int], options: TableOptions, wanted: str, is_fixed: bool) -> NoReturn:
    """Where the first unusable value is, and the options that would settle it."""
    at, kinds = wrong[0], data.words.kinds[data.codes[:, wrong[0]]]
    is_wrong = kinds & (TEXT if wanted == "numbers" or options.threshold is not None else OTHER) > 0
    row = int((is_wrong if is_wrong.any() else kinds & T_OR_F > 0).argmax())
    found, word = _cell(data, row, at)
    listed, first = as_argument(data.names, wrong), as_argument(data.names, wrong[:1])
    others = f" The same goes for {some_of([data.names[at] for at in wrong[1:]])}." if len(wrong) > 1 else ""
    if wanted == "numbers":
        raise ValueError(f"{found}, which is not a number.{others} Give --missing={word} or --exclude {listed}.")
    start = data.codes[:1000, wrong]
    start = np.unique(start[data.words.kinds[start] & GAP == 0])
    if question := ask_about_coding(np.unique(data.words.numbers[start])):
        escape = "" if is_fixed else f" For categories, give --one-hot {listed}."
        raise ValueError(f"{found}: {question}{escape}")
    if len(start) == 1 and (data.kinds[wrong] & BLANK).any():
        raise ValueError(
            f"{found}, and is otherwise empty. If that is a tick, give --yes={word} --blank absent. "
            f"Or give --exclude {listed}."
        )
    has_text = (data.kinds[wrong] & TEXT).any()
    remedies = [
        *([f"--header {data.lines[0]} if that is the header"] if data.header is None and row == 0 else []),
        *([f"--id {first} if it names the rows"] if wrong == [0] else []),
        f"--exclude {listed} to leave out",
        f"--label {listed} to carry along",
        f"--one-hot {listed if len(wrong) <= 4 else 'all'} for categories",
    ]
    for_value = f"--yes, --no or --missing={word} for that value" if has_text else "--threshold X for yes above X"
    advice = for_value if is_fixed else f"{', '.join(remedies)}, or {for_value}"
    may_list_items = len(wrong) >= len(data.names) - 1 and options.layout is None and not is_fixed
    layouts = " If each line lists items, give --layout baskets; if it holds one, give --layout pairs." * may_list_items
    raise ValueError(f"{found}, which is not yes or no.{others} Give {advice}.{layouts}")


def ask_about_doubtful_levels(data: Rectangle, columns: list[int], options: TableOptions) -> None:
    """Refuse what only looks like categories or counts: slips, codes for missing, and other spellings of yes and no."""
    tallies = {at: data.tally(at) for at in columns}
    answers = np.unique(np.concatenate([np.empty(0, int), *(codes for codes, _ in tallies.values())]))
    is_two_numbers = len(set(data.words.numbers[answers].tolist())) == 2 and (data.words.kinds[answers] & NUMBER).all()
    if (is_two_numbers and 2 * len(columns) >= len(data.names) - 1) or (len(answers) == 1 and not data.aliases):
        refuse_values(data, columns, options, "levels", False)
    doubtful = {at: code for at, tally in tallies.items() if (code := _odd_one_out(data, *tally)) is not None}
    n_counts = sum(not data.kinds[at] & TEXT for at in columns)
    for at, code in doubtful.items():
        is_text = data.kinds[at] & TEXT
        if not data.aliases if is_text else data.words.numbers[code] < 0 or 3 * len(doubtful) >= n_counts:
            found, word = _cell(data, int((data.codes[:, at] == code).argmax()), at)
            keep = f"--{'categories' if is_text else 'ordered'} {as_argument(data.names, [at])}"
            raise ValueError(
                f"{found}, unlike its other values. Give --missing={word} if that means unknown, or {keep} to keep it."
            )


def _odd_one_out(data: Rectangle, codes: np.ndarray, counts: np.ndarray) -> int | None:
    kinds, numbers = data.words.kinds[codes], data.words.numbers[codes]
    if (kinds & TEXT).any():
        is_odd = kinds & TEXT > 0
        among_numbers = np.count_nonzero(kinds & NUMBER) > 12 and counts[is_odd].sum() < 0.2 * counts.sum()
        is_answer = any(NO_ANSWER.fullmatch(word) for word in data.words.spell(codes[is_odd]))
        is_slip = counts[is_odd].max() == 1 and is_odd.sum() < counts[~is_odd].sum() and not is_answer
        return int(codes[is_odd][0]) if among_numbers or is_slip else None
    is_code = np.isin(numbers, _MISSING_CODES)
    usual = numbers[~is_code]
    if is_code.any() and len(usual) and usual.min() >= 0:
        stands_apart = is_code & ((numbers < 0) | (numbers > 3.5 * max(usual.max(), 2)))
        return int(codes[stands_apart][0]) if stands_apart.any() else None
    is_odd = kinds & OTHER > 0
    return int(codes[is_odd][0]) if counts[is_odd].sum() == 1 and counts.sum() >= 20 else None


def settle_gaps(data: Rectangle, plain: list[int], options: TableOptions, is_training: bool) -> TableOptions:
    """The options with the meaning of the gaps in the `plain` yes/no columns, which is asked where it is in doubt."""
    if is_training and options.blank is not None and not (data.kinds & GAP).any():
        raise ValueError("--blank has no effect, as no cell is empty. Leave it out.")
    kinds = data.kinds[plain]
    found = np.bitwise_or.reduce(kinds, initial=0)
    never_no = not found & (NO | OTHER)
    # Where nothing says no and nothing is empty, NA may be what stands for absence: R fills a widened table with it.
    # That is asked only of a training table: in a few new rows, "1,?,1" is a question to the model.
    gaps = UNKNOWN if never_no and is_training and not found & BLANK else BLANK
    if options.blank is None and found & gaps and never_no and found & YES:
        raise ValueError(ASK_ABOUT_BLANKS)
    ticked = [at for at, kind in zip(plain, kinds, strict=True) if kind & (YES | BLANK | NO | OTHER) == YES | BLANK]
    many_gaps = [
        at
        for at in ticked
        if data.kinds[at] & MARK or (is_training and np.sum(data.codes[:, at] == 0) > max(10, len(data.codes) / 4))
    ]
    if options.blank is None and many_gaps:
        choice = "unticked" if (kinds & (BLANK | NO) == BLANK | NO).any() else "absent"
        raise ValueError(
            f"{some_of([data.names[at] for at in many_gaps])} never says no, and a gap there may mean no or unknown. "
            f"Give --blank {choice} or --blank missing."
        )
    if options.blank == "absent" and gaps == UNKNOWN:
        codes = np.unique(data.codes[:, plain])
        return replace(options, no=(*options.no, *data.words.spell(codes[data.words.kinds[codes] & UNKNOWN > 0])))
    return replace(options, blank="missing") if options.blank is None and found & BLANK else options


def _cell(data: Rectangle, row: int, at: int) -> tuple[str, str]:
    """Words that point to a cell, and its value as one would type it."""
    word = data.words.spell(data.codes[row, [at]])[0]
    name = data.names[at] if data.names[at] == numbered(at) else f"column '{brief(data.names[at])}'"
    return f"{name} holds '{brief(word)}' in {data.place} {data.lines[row]}", shlex.quote(brief(word))
