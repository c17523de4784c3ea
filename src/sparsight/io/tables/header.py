"""Which rows hold the column names, and where below any title the data start."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import ID_HEADING, ITEM_HEADING, SAMPLE_HEADING, column_names, has_digit, name_key
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.words import NO, NUMBER, OTHER, SPELLING, TEXT, UNKNOWN, VALUE, YES, Words

_SAMPLE_ROWS, _SAMPLE_COLUMNS, _MAX_TITLE_ROWS = 200, 100, 40
_FIRST_ANSWER = re.compile(r"""[\[{("' ]*([^,;|\]})"']*)""")
_QUESTION_CODE = re.compile(r"(?i)[a-z]{1,3}[0-9][\w.#]*")
_ANSWER_HEADINGS = ("", "Response", "Open-Ended Response")


class TableTop(NamedTuple):
    """Places among the filled rows."""

    first: int  # of the table, below any title
    data: int
    names: list[str] | None = None
    aliases: Sequence[str] = ()


class _Likeness(NamedTuple):
    """For each row, how many of its cells are like the rest of their column, plainly unlike it, or merely new."""

    like: np.ndarray
    unlike: np.ndarray
    new: np.ndarray

    def names_again(self, at: int) -> bool:
        """Whether a row below a header is one too, which a row of rare answers must not be taken for."""
        if at >= len(self.like) - 1:
            return False
        return self.unlike[at] + self.new[at] * (self.new[at] > 4) > 3 * self.like[at] + (self.like[at] > 0)


def find_top(cells: RawCells, options: TableOptions, model: ModelInputs | None) -> TableTop:
    given = cells.row_on_line(options.header) if options.header else None
    offset = max(0, (given or 0) - 2)  # the line that is given may be the last of a survey's three
    rows, at = cells.filled_rows[offset : offset + _SAMPLE_ROWS], None if given is None else given - offset
    sample = cells.matrix(rows)
    sample = sample[:, sample.any(axis=0)][:, :_SAMPLE_COLUMNS]
    likeness, texts = _compare(cells.words, sample), list(map(cells.words.spell, cells.matrix(rows[:8])))
    top = None if options.header == 0 or options.transpose else _survey_top(texts, sample, likeness)
    if top is not None and (at is None or top.first <= at < top.data):
        choices = [top.names, *texts[top.first : top.data]]
        if model is not None:
            top = top._replace(names=max(choices, key=lambda names: model.share_known(column_names(names, 0))))
        elif at is not None and all(texts[at][1:]) and len(set(texts[at])) == len(texts[at]):
            top = top._replace(names=texts[at])
        return top._replace(first=top.first + offset, data=top.data + offset)
    if options.header is None and (at := _row_of_known_names(cells, rows, options, model)) is None:
        if model is not None and not model.plan.had_header:  # a few rows of rare answers are then no header
            likeness = likeness._replace(like=np.maximum(likeness.like, likeness.unlike == 0), new=0 * likeness.new)
        at = _row_of_names(cells, rows, sample, likeness, bool(options.transpose))
    if at is None:
        return TableTop(first := _count_titles(cells, rows, sample), first)
    data, most = at + 1, at + (3 if (options.header or model) and not options.transpose else 1)
    while data < most and likeness.names_again(data) and likeness.unlike[data] > 1:  # such as a line of units
        data += 1
    if data < len(texts) - 1 and not texts[at][0] and _is_heading(texts[data][0] or "-") and not any(texts[data][1:]):
        data += 1  # below several header lines, pandas gives the name of the index a line of its own
    return TableTop(at + offset, data + offset, cells.words.spell(cells.row(rows[at])))


def _count_titles(cells: RawCells, rows: np.ndarray, sample: np.ndarray) -> int:
    """Above a table without a header, the short rows of text, unless the data have such rows too."""
    is_title = np.count_nonzero(sample, axis=1) <= sample.shape[1] // 2
    is_title &= ~(cells.words.kinds[sample] & (VALUE | UNKNOWN)).any(axis=1)
    first = int(is_title.argmin())
    return 0 if is_title[first:].any() and np.ptp(cells.lengths[rows]) == 0 else first


def _compare(words: Words, sample: np.ndarray) -> _Likeness:
    top, body = slice(_MAX_TITLE_ROWS), slice(min(len(sample) // 2, _MAX_TITLE_ROWS), None)
    kinds = words.kinds[sample]
    n_texts, n_values = (np.count_nonzero(kinds[body] & kind, axis=0) for kind in (TEXT, VALUE))
    of_values = (n_texts <= n_values) & ((n_values > 0) | (n_texts.sum() < 2))
    of_numbers = (kinds[body] == NUMBER | OTHER).any(axis=0)
    is_foreign = kinds[top] & SPELLING & ~np.bitwise_or.reduce(kinds[body], axis=None) > 0  # x and y above digits
    unlike = of_values & ((kinds[top] & TEXT > 0) | ((kinds[top] & OTHER > 0) & ~of_numbers))
    unlike |= is_foreign & (n_values.sum() > 0) & (np.count_nonzero(kinds[top] & NUMBER, axis=1) == 0)[:, None]
    like = of_values & (kinds[top] & (VALUE | UNKNOWN) > 0) & ~unlike
    new = np.zeros_like(like)
    is_copy = (sample[top, None] == sample).all(axis=2)  # a header may be repeated whole
    is_copy &= np.eye(len(is_copy), len(sample), dtype=bool) | (sample.shape[1] > 1)
    columns = np.flatnonzero(n_texts > n_values)
    codes, places = np.unique(sample[:, columns], return_inverse=True)
    texts, places, is_filled = words.spell(codes), places.reshape(len(sample), len(columns)), sample[:, columns] > 0
    firsts = [_FIRST_ANSWER.split(text.casefold(), maxsplit=1)[1] for text in texts]  # a cell may list several
    is_same = (keys := np.unique(firsts, return_inverse=True)[1][places])[top, None] == keys
    recurs, digits = (is_same & ~is_copy[:, :, None]).any(axis=1), np.array([*map(has_digit, texts)], bool)[places]
    are_numbered = (digits | ~is_filled)[body].all(axis=0)
    n_different = np.count_nonzero(np.diff(np.sort(np.where(is_filled, keys, -1), axis=0), axis=0), axis=0) + 1
    is_odd, is_heading = is_filled[top] & ~recurs, np.array([*map(_is_heading, texts)], bool)[places[top]]
    unlike[:, columns] |= is_odd & (is_heading | (are_numbered & ~digits[top]))
    new[:, columns] = is_odd & ~unlike[:, columns] & (n_different - 1 < 0.75 * is_filled.sum(axis=0))
    like[:, columns] = is_filled[top] & (recurs | (are_numbered & digits[top] & (columns == 0)))
    return _Likeness(like.sum(axis=1), unlike.sum(axis=1), new.sum(axis=1))


def _is_heading(word: str) -> bool:
    return any(heading.fullmatch(word) for heading in (ID_HEADING, ITEM_HEADING, SAMPLE_HEADING))


def _survey_top(texts: list[list[str]], sample: np.ndarray, likeness: _Likeness) -> TableTop | None:
    """Qualtrics writes codes, questions and ImportIds. SurveyMonkey writes questions, and below them their options."""
    for at, (first, second) in enumerate(pairwise(texts[:-1])):
        if sum(map(bool, first)) < 2:
            continue
        has_import_ids = any(text.startswith('{"ImportId"') for text in texts[at + 2])
        n_codes = sum(bool(_QUESTION_CODE.fullmatch(text)) for text in first)
        are_codes = 2 * n_codes >= sum(map(bool, first)) or "responseid" in map(str.lower, first)
        is_named = likeness.unlike[at] + likeness.new[at] > likeness.like[at]
        if has_import_ids or (
            is_named and are_codes and 2 * sum(map(bool, second)) > len(second) and likeness.names_again(at + 1)
        ):
            uses, questions = Counter(second), [text.replace(" - Selected Choice", "") for text in second]
            names = [
                f"{code} {text}" if uses[text] > 1 else text or code
                for code, text in zip(first, questions, strict=True)
            ]
            return TableTop(at, at + 2 + has_import_ids, names, first)
        has_options = not all(first) or "Response" in second
        lacks_id = first[0] and _is_heading(first[0]) and not second[0] and sample[at + 2 :, 0].all()
        if lacks_id and (has_options or likeness.names_again(at + 1)):
            if all(first) and not any(map(str.isalnum, "".join(second))):  # dashes for units are no survey's options
                return TableTop(at, at + 2, first)
            questions = [next(filter(None, first[column::-1])) for column in range(len(first))]
            names = [
                f"{question} - {option}" if has_options and option not in _ANSWER_HEADINGS else heading
                for heading, question, option in zip(first, questions, second, strict=True)
            ]
            return TableTop(at, at + 2, names, second)
        if "Response" in second and any(_is_heading(a) and not b for a, b in zip(first[1:], second[1:], strict=True)):
            raise ValueError(
                "it has SurveyMonkey's two header lines, but its first column is not the respondents' IDs, so its "
                "options cannot be matched to their questions. Keep the columns in the order of the export."
            )
    return None


def _row_of_known_names(
    cells: RawCells, rows: np.ndarray, options: TableOptions, model: ModelInputs | None
) -> int | None:
    """The first row that holds the names which the options give, or most of those which the model knows."""
    given = {name_key(name) for name in (options.id, options.item, options.value) if name and not name.isdigit()}
    if model is not None and model.plan.layout == "pairs" and not given:
        given = set(map(name_key, model.plan.named("id", "item")))
    known = set() if model is None or options.transpose else model.known_names
    for at, row in enumerate(rows[: _MAX_TITLE_ROWS if given or known else 0]):
        keys = set(map(name_key, cells.words.spell(np.unique(cells.row(row)))))
        if (given and given <= keys) or len(known & keys) >= max(min(3, len(known)), len(known) / 2, 1):
            return at
    return None


def _row_of_names(
    cells: RawCells, rows: np.ndarray, sample: np.ndarray, likeness: _Likeness, takes_first: bool
) -> int | None:
    """The row with the most different names among those above the first row of data."""
    features = sample[:, 1:] if sample.shape[1] > 1 else sample  # the corner above the IDs may be empty
    width, (like, unlike, new) = features.shape[1], likeness
    n_names: dict[int, int] = {}
    for at, row in enumerate(features[:_MAX_TITLE_ROWS]):
        filled = row[row > 0]
        if 2 * len(filled) < width:
            continue
        n_different = len(np.unique(filled))
        repeats_values = n_different < len(filled) and (cells.words.kinds[filled] & (VALUE | UNKNOWN)).all()
        is_fuller = n_different > max(n_names.values(), default=0)
        is_names = unlike[at] + new[at] > like[at] or like[at] == 0 if is_fuller else likeness.names_again(at)
        if is_names and not repeats_values:
            n_names[at] = n_different
        elif not n_names and _is_numbered_header(cells.words, sample[at:]):
            return at
        elif n_names or 2 * like[at] > width or len(filled) == width:  # data, not a line such as "Version,1"
            break
    if not n_names:
        return None
    *others, last = [at for at, number in n_names.items() if number == max(n_names.values())]
    for other in others:
        is_title = rows[other + 1] > rows[other] + 1 or cells.words.spell(sample[other, :1])[0].startswith("#")
        if not is_title and (sample[other] != sample[last]).any():
            first_line, last_line = cells.lines[rows[[other, last]]]
            if takes_first:
                return other
            raise ValueError(
                f"{cells.place}s {first_line} and {last_line} both look like column names. "
                f"Say which to use with --header {first_line} or --header {last_line}."
            )
    return last


def _is_numbered_header(words: Words, sample: np.ndarray) -> bool:
    """Whether the first row names the columns by numbers: pandas' 0, 1, 2, years, or codes after an ID heading."""
    if len(sample) > 2 and words.spell(sample[0]) in (["0"], ["0", "1"]):  # they are values too, unless spelled apart
        below = np.unique(sample[1:])
        return not np.isin(below, sample[0]).any() and bool((words.kinds[below] & (YES | NO)).any())
    if len(sample) < 2 or sample.shape[1] < 2 or len(np.unique(sample[0])) < sample.shape[1]:
        return False
    steps = np.diff(words.numbers[sample[:2]], axis=1)
    is_even_ramp = (steps > 0).all(axis=1) & np.isclose(steps, steps[:, :1]).all(axis=1)
    counts_from_zero = (words.numbers[sample[0, :3]] == [0, 1, 2][: sample.shape[1]]).all()
    if is_even_ramp[0] and not is_even_ramp[1] and sample.shape[1] >= (3 if counts_from_zero else 5):
        return True
    corner, *ids = words.spell(sample[:, 0])
    if not (words.kinds[sample[1:, 0]] & OTHER).any() or any(map(ID_HEADING.fullmatch, ids)):
        return False
    is_unlike_ids = bool(words.kinds[sample[0, 0]] & TEXT) and not has_digit(corner) and all(map(has_digit, ids))
    are_codes = len(ids) > 2 and bool((words.kinds[sample[0, 1:]] & OTHER).all())
    return bool(ID_HEADING.fullmatch(corner)) or (is_unlike_ids and are_codes)
