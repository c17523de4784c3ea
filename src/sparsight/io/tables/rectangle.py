"""Finding the rectangle of data among a file's cells, without titles, empty rows and footers, and turning it round."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsight.io.tables.cells import RawCells, Rectangle
from sparsight.io.tables.header import find_top
from sparsight.io.tables.model_inputs import ModelInputs
from sparsight.io.tables.names import choose, places_of, tidy_name
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.plan import Wanted
from sparsight.io.tables.words import BLANK, GAP, NO, ONE, OTHER, TEXT, VALUE, ZERO, encode_texts
from sparsight.io.wording import brief, count, some_of

_SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|all|mean|average):?")
_REMARK = re.compile(r"(?i)#|(source|note)s?\b.*:|\(?[0-9]+ rows")
_ROARY_ANNOTATION = re.compile(r"(?i)non.unique|annotation$|no\. |avg |(min|max) group|qc$|.*fragment$")


def find_rectangle(cells: RawCells, options: TableOptions, model: ModelInputs | None) -> Rectangle:
    if cells.is_bare:
        codes = cells.matrix(np.arange(len(cells.lines)))
        return Rectangle(cells.words, codes, cells.lines, cells.place, cells.header, declared=cells.declared)
    top, filled = find_top(cells, options, model), cells.filled_rows
    end, header = _end_of_data(cells, filled[top.first :]), top.names
    below = filled[top.data - 1] + 1 if header else filled[top.first]
    rows = _data_rows(cells, slice(below, end), filled[top.first : top.data])
    if not len(rows):
        raise ValueError("it has column names but no rows. If that line is data, give --header 0.")
    if cells.separator is not None and not cells.filled[rows].all():  # empty rows are samples, so the last ones too
        rows = np.append(rows, end + np.flatnonzero((cells.filled[end:] == 0) & (cells.lengths[end:] > 1)))
    codes = cells.matrix(rows)
    if cells.separator is not None:
        header = ["", *header] if header and _is_from_r(cells, codes, header) else header
        _check_lengths(cells, rows, codes, header)
    skipped = {
        "above the table": top.first,
        "of further headings": 0 if top.aliases else max(0, top.data - top.first - 1),
        "below the table": int(np.count_nonzero(cells.filled[end:])),
        "with no data": int(end - below - np.count_nonzero(rows < end)),
    }
    notes = [f"skipped {count(number, cells.place)} {where}" for where, number in skipped.items() if number]
    if top.aliases or not header:
        notes.append(f"names from {top.data - top.first} header {cells.place}s" if header else "no header")
    data = Rectangle(cells.words, codes, cells.lines[rows], cells.place, None, tuple(notes))
    return _with_header(data, header, top.aliases) if header else _without_margins(data, model)


def _is_from_r(cells: RawCells, codes: np.ndarray, header: list[str]) -> bool:
    """R writes no name above the row names, so that its header is one short."""
    if len(header) != codes.shape[1] - 1 or not codes[:, -1].any() or len(np.unique(codes[:, 0])) < len(codes):
        return False
    return len(codes) > 2 or bool(cells.words.kinds[codes[0, 0]] & OTHER)


def _with_header(data: Rectangle, header: list[str], aliases: Sequence[str]) -> Rectangle:
    """The data and the names at one width, without the columns that have neither a name nor a value."""
    lack = len(header) - data.codes.shape[1]
    codes, header = np.pad(data.codes, ((0, 0), (0, lack))) if lack > 0 else data.codes, header + [""] * -lack
    used = [at for at, name in enumerate(header) if name or codes[:, at].any()]
    aliases = aliases and [aliases[at] if at < len(aliases) else "" for at in used]
    codes = codes if len(used) == len(header) else codes[:, used]
    return replace(data, codes=codes, header=[tidy_name(header[at]) for at in used], aliases=aliases)


def _without_margins(data: Rectangle, model: ModelInputs | None) -> Rectangle:
    """An empty margin, or a separator that ends each line, is not data, unless a model counts on those columns."""
    if model is not None and data.codes.shape[1] == (len(model.plan.columns) or model.n_features):
        return data
    used = np.flatnonzero(data.codes.any(axis=0))
    return replace(data, codes=data.codes[:, used[0] : used[-1] + 1])


def _end_of_data(cells: RawCells, rows: np.ndarray) -> int:
    """The row after the last one of data: totals and remarks at the foot are not data."""
    end, is_double_spaced = len(rows), 2 * np.count_nonzero(np.diff(rows[-100:]) > 1) > len(rows[-100:])
    for at in range(len(rows) - 1, max(len(rows) - 10, 0), -1):
        codes = cells.row(rows[at])
        first, kinds = cells.words.spell(codes[codes > 0][:1])[0], cells.words.kinds[codes]
        is_text_alone = not (kinds & VALUE).any() and cells.filled[rows[at]] == 1 < cells.filled[rows[0]]
        is_set_apart = rows[at] > rows[at - 1] + 1 and not is_double_spaced and " " in first
        is_summary = _SUMMARY.fullmatch(first) and np.count_nonzero(kinds & OTHER) > 1  # or it is a name
        if is_summary or (not (kinds & VALUE).any() and _REMARK.match(first)) or (is_text_alone and is_set_apart):
            end = at
        elif not is_text_alone:
            break
    return int(rows[end - 1]) + 1


def _data_rows(cells: RawCells, span: slice, headers: np.ndarray) -> np.ndarray:
    """The rows that are not empty, comments or a header again."""
    rows, filled = np.arange(span.start, span.stop, dtype=np.int32), cells.filled[span]
    is_data, firsts = filled > 0, cells.codes[cells.starts[span]]
    if not is_data.all() and not (cells.words.kinds[cells.matrix(rows[is_data][:1000])] & (NO | OTHER)).any():
        is_data |= (cells.lengths[span] > 1) | (cells.separator is None)  # a sample with no marks and no ID
    short = np.flatnonzero(filled <= filled.max(initial=0) // 2)
    is_data[short] &= np.array([not word.startswith("# ") for word in cells.words.spell(firsts[short])], bool)
    for header in map(cells.row, headers):
        if (cells.words.kinds[header] & OTHER).any():
            for at in np.flatnonzero(firsts == header[0]):
                is_data[at] &= cells.words.spell(cells.row(rows[at])) != cells.words.spell(header)
    return rows if is_data.all() else rows[is_data]


def _check_lengths(cells: RawCells, rows: np.ndarray, codes: np.ndarray, header: list[str] | None) -> None:
    """A line with too few or too many cells is cut short or shifted, unless it only leaves off blanks after marks."""
    lengths = cells.lengths[rows]
    if (lengths == (len(header) if header else lengths[0])).all():
        return
    in_use = np.array(header) != "" if header else codes[lengths == np.bincount(lengths).argmax()].any(axis=0)
    width = len(np.trim_zeros(in_use, "b"))
    is_wrong = codes[:, width:].any(axis=1)
    if (cells.words.kinds[codes[:1000, 1:]] & (NO | OTHER)).any():
        is_wrong |= lengths < width
    elif not header:
        return
    if is_wrong.any():
        at = is_wrong.argmax()
        may_list = (cells.words.kinds[codes[at, 1:]] & OTHER).any() or is_wrong.mean() > 0.2
        raise ValueError(
            f"line {cells.lines[rows[at]]} has {count(lengths[at], 'cell')} where {width} are expected (it starts with "
            f"'{brief(cells.words.spell(codes[at, :1])[0])}'). Mend that line."
            + " If each line lists items, give --layout baskets."
            * bool(may_list)
        )


def is_pan_genome(data: Rectangle) -> bool:
    """Whether a table is Roary's or Panaroo's gene_presence_absence.csv."""
    return data.names[0].casefold() == "gene" and any(re.match("(?i)non.unique", name) for name in data.names)


def transposed(data: Rectangle, options: TableOptions, wanted: Wanted) -> tuple[Rectangle, TableOptions]:
    """The table with its columns as rows, without those that annotate its lines, and the options for reading it."""
    excluded = [name for name in options.exclude if data.header and places_of([name], data.names) != [-1]]
    if is_pan_genome(data):  # a cell holds the gene's tags in that isolate, or is empty
        excluded += [name for name in options.exclude if re.fullmatch("[0-9,-]+", name)]
        is_aside = np.array([bool(_ROARY_ANNOTATION.match(name)) for name in data.names])
        codes = np.where(data.words.kinds[data.codes] & (BLANK | NO), np.int32(ZERO), np.int32(ONE))
    else:
        codes, is_aside = data.codes, _find_annotations(data, wanted == "numbers" or options.threshold is not None)
    has_names = bool(data.kinds[0] & TEXT if data.header is None else data.kinds[0] & OTHER or not data.header[0])
    is_aside[choose(data.names, excluded, "--exclude")], is_aside[0] = True, has_names
    if not len(samples := np.flatnonzero(~is_aside)):
        raise ValueError("it has no column of samples. Leave out --transpose.")
    left_out = [data.names[at] for at in np.flatnonzero(is_aside)[has_names:]]
    notes = (*data.notes, "samples are in columns", *([f"left out {some_of(left_out)}"] if left_out else []))
    words, codes = data.words, np.ascontiguousarray(codes[:, samples].T)
    header = list(map(tidy_name, data.texts(0))) if has_names else None
    if data.header is not None:  # it becomes the column of IDs
        more, ids = encode_texts([data.header[at] for at in samples])
        codes, words = np.column_stack([ids + len(words.kinds), codes]), words.joined(more)
        header = header and [data.header[0] if options.transpose else "isolate", *header]
    options = replace(options, exclude=tuple(name for name in options.exclude if name not in excluded))
    return Rectangle(words, codes, samples + 1, "column", header, notes), options


def _find_annotations(data: Rectangle, takes_numbers: bool) -> np.ndarray:
    """A few columns that mostly hold text or, where all the others are yes and no, numbers."""
    kinds = data.words.kinds[data.codes[:1000]]
    n_given = np.count_nonzero(kinds & GAP == 0, axis=0)
    are_text, are_other = (2 * np.count_nonzero(kinds & kind, axis=0) > n_given for kind in (TEXT, OTHER))
    are_odd = are_text if takes_numbers or (data.kinds[1:][~are_other[1:]] & OTHER).any() else are_other
    return are_odd & (2 * are_odd[1:].sum() < len(are_odd))
