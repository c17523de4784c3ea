"""What cells say. Each different cell is kept once, as a word, and a table is the words' codes.

So whatever is decided about a word is decided once, and is applied to millions of cells by one look-up.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from sparsight.io.tables.names import name_key
from sparsight.io.tables.options import TableOptions

# A word's kind is a set of these bits.
BLANK, UNKNOWN, YES, NO, NUMBER, TEXT = 1, 2, 4, 8, 16, 32
OTHER = 64  # neither yes, no nor missing
MARK = 128  # a cross or a tick, whose opposite is usually an empty cell
Y_OR_N, T_OR_F = 256, 512  # a column that mixes these letters holds categories
PAIRED = 1024  # "present" or "positive" and their opposites, which are also common headings and classes
VALUE, GAP, SPELLING = YES | NO | NUMBER, BLANK | UNKNOWN, MARK | Y_OR_N | T_OR_F | PAIRED
FILLED = VALUE | TEXT | OTHER
EMPTY, ZERO, ONE = range(3)  # codes that every table has
LINE_END = "\x1e"  # the splitter's sign on the last cell of a line

KIND_OF_WORD = {
    "": BLANK,
    **dict.fromkeys(["?", ".", "na", "n/a", "n.a.", "nan", "null", "#n/a", "#na", "#nv", "<na>", "\\n"], UNKNOWN),
    **dict.fromkeys(["yes", "true", "checked", "selected", "ja", "wahr", "oui", "vrai", "sí", "sì", "si"], YES),
    **dict.fromkeys(["no", "false", "unchecked", "not selected", "nein", "falsch", "non", "faux", "falso"], NO),
    **dict.fromkeys(["x", "×", "✓", "✔", "✔️", "√", "☑", "✅", "●", "•"], YES | MARK),
    **{"y": YES | Y_OR_N, "n": NO | Y_OR_N, "t": YES | T_OR_F, "f": NO | T_OR_F, "verdadero": YES},
    **dict.fromkeys(["present", "positive", "detected"], YES | PAIRED),
    **dict.fromkeys(["absent", "negative", "not detected"], NO | PAIRED),
}
PLAIN_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_WITH_DECIMAL = {
    ",": "^[+-]?([0-9]+|[1-9][0-9]{0,2}([.' \u00a0\u202f][0-9]{3})+),[0-9]+([eE][+-]?[0-9]+)?$",
    ".": "^[+-]?[1-9][0-9]{0,2}(([,' \u00a0\u202f][0-9]{3})+\\.[0-9]+|(,[0-9]{3})+)$",
}
_PROTECTED = r"""(?s)^(?:'([=+\-@].*)|="(.*)"|'([^']*)')$"""  # against spreadsheets: '=x, ="007" and 'y'
_INVISIBLE = " \t\r\n\u00a0\u202f\u3000\ufeff\u200b\x1a" + LINE_END
_SAMPLED_CELLS = 1000


@dataclass(frozen=True)
class Words:
    """For each code, its text (null for a stored float), its number (NaN if it is none) and its kind."""

    texts: Any
    numbers: np.ndarray
    kinds: np.ndarray

    def spell(self, codes: np.ndarray) -> list[str]:
        if len(codes) < 10:  # a call to Arrow's kernels costs more than so many look-ups
            texts = [self.texts[code].as_py() for code in codes.tolist()]
        else:
            texts = self.texts.take(codes).to_numpy(zero_copy_only=False).tolist()
        if not self.texts.null_count:
            return list(map(str.rstrip, texts)) if LINE_END in "".join(texts) else texts  # left on measurements
        numbers = self.numbers[codes].tolist()
        return [spell_number(number) if text is None else text for text, number in zip(texts, numbers, strict=True)]

    def joined(self, other: Self) -> Self:
        numbers, kinds = np.append(self.numbers, other.numbers), np.append(self.kinds, other.kinds)
        return replace(self, texts=pa.concat_arrays([self.texts, other.texts]), numbers=numbers, kinds=kinds)

    def spelled_as(self, given: tuple[str, ...]) -> np.ndarray:
        """Which words are among those given with an option, however they are spelled."""
        is_given = np.isin(self.numbers, _plain_numbers(pa.array(given, pa.string())))
        others, keys = np.flatnonzero(np.isnan(self.numbers)), set(map(name_key, given))
        is_given[others] = [name_key(word) in keys for word in self.spell(others)]
        return is_given

    def meaning(self, options: TableOptions) -> Self:
        """The words with the meanings that --yes, --no and --missing give them."""
        if not (options.yes or options.no or options.missing):
            return self
        kinds = self.kinds.copy()
        for kind, given in ((YES, options.yes), (NO, options.no)):
            if not np.isnan(_plain_numbers(pa.array(given, pa.string()))).all():
                kinds[kinds == NUMBER | kind] = NUMBER | OTHER  # that 2 means yes does not leave 1 meaning yes
        for kind, given in ((YES, options.yes), (NO, options.no), (UNKNOWN, options.missing)):
            if given:
                is_given = self.spelled_as(given)
                kinds[is_given] = kind if kind == UNKNOWN else kinds[is_given] & NUMBER | kind
        return replace(self, kinds=kinds)

    def values(self, threshold: float | None, keep_numbers: bool = False) -> np.ndarray:
        """Each word as 1, 0 or NaN, or with `keep_numbers` as the number that it is."""
        values = self.numbers.copy() if keep_numbers else np.full(len(self.kinds), np.nan, np.float32)
        others = np.flatnonzero(self.kinds != NUMBER | OTHER)
        kinds, kept = self.kinds[others], NUMBER if keep_numbers else 0
        values[others] = np.select([kinds & kept > 0, kinds & YES > 0, kinds & NO > 0], [values[others], 1, 0], np.nan)
        if threshold is not None and not keep_numbers:
            np.copyto(values, self.numbers > threshold, where=self.kinds & NUMBER > 0)
        return values


def spell_number(number: float) -> str:
    return str(int(number)) if number.is_integer() and abs(number) < 2**53 else repr(number)


class CellBlock(NamedTuple):
    """Some cells, as places in an Arrow array of text or of numbers."""

    entries: Any
    places: np.ndarray
    are_measurements: bool

    @classmethod
    def of(cls, cells: Any) -> Self:
        start = cells[-_SAMPLED_CELLS:]
        is_varied = len(start) == _SAMPLED_CELLS and len(start.unique()) > 0.75 * len(start)
        if is_varied and np.mean(_known_numbers(start, True) % 1 > 0) > 0.75:  # so not worth looking up
            return cls(cells, np.arange(len(cells), dtype=np.int32), True)
        encoded = cells.dictionary_encode(null_encoding="encode")
        places = encoded.indices.to_numpy().astype(np.min_scalar_type(len(encoded.dictionary)))
        return cls(encoded.dictionary, places, False)


def encode_texts(texts: Iterable[str]) -> tuple[Words, np.ndarray]:
    return encode([CellBlock.of(pa.array(texts, pa.string()))])


def encode(pieces: Iterable[CellBlock]) -> tuple[Words, np.ndarray]:
    """The words of all the pieces, and the codes of their cells, end to end."""
    texts, spellings, numbers, found = [pa.array(["", "0", "1"])], [], [], []
    n_texts, n_numbers = 3, 0
    for entries, places, are_measurements in pieces:
        known, is_float = _known_numbers(entries, are_measurements), pa.types.is_floating(entries.type)
        entries = (pa.nulls(len(entries)) if is_float else entries).cast(pa.string())
        others = np.flatnonzero(np.isnan(known))
        found.append((places, len(entries), n_numbers, others, n_texts))
        texts.append(entries.take(others).fill_null(""))
        n_texts += len(others)
        if len(others) < len(entries):
            spellings.append(entries)
            numbers.append(known)
            n_numbers += len(entries)
    distinct = _tidy(pa.concat_arrays(texts)).dictionary_encode()
    codes, end = np.empty(sum(len(places) for places, *_ in found), np.int32), 0
    for places, n_entries, first_number, others, first_text in found:  # the known numbers come after the texts
        code_of = np.arange(n_entries, dtype=np.int32) + (len(distinct.dictionary) + first_number)
        code_of[others] = distinct.indices[first_text : first_text + len(others)]
        code_of.take(places, out=codes[end : (end := end + len(places))], mode="clip")
    words = _words(distinct.dictionary, spellings, numbers)
    pa.default_memory_pool().release_unused()  # NumPy does the rest, and cannot reuse what Arrow keeps
    return words, codes


def _known_numbers(cells: Any, are_measurements: bool) -> np.ndarray:
    """The values of stored numbers, and of text with a decimal point among measurements. NaN for the rest."""
    if not pa.types.is_string(cells.type):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if are_measurements:
        cells = pc.ascii_rtrim(cells, LINE_END)
        try:
            return _known_numbers(pc.if_else(pc.match_substring(cells, "."), cells, None).cast(pa.float64()), True)
        except pa.ArrowInvalid:  # such as a heading with a point in it
            pass
    return np.full(len(cells), np.nan)


def _tidy(texts: Any) -> Any:
    texts = pc.utf8_trim(texts, _INVISIBLE)
    may_be_protected = pc.any(pc.or_(pc.starts_with(texts, "'"), pc.starts_with(texts, "="))).as_py()
    return pc.replace_substring_regex(texts, _PROTECTED, r"\1\2\3") if may_be_protected else texts


def _words(texts: Any, spellings: list[Any], known: list[np.ndarray]) -> Words:
    plain = texts if pc.all(pc.string_is_ascii(texts)).as_py() else pc.utf8_normalize(texts, "NFKC")
    numbers = np.concatenate([_numbers(plain), *known])
    kinds = np.where(np.isfinite(numbers), np.uint16(NUMBER | OTHER), np.uint16(TEXT | OTHER))
    kinds[numbers == 1], kinds[numbers == 0] = NUMBER | YES, NUMBER | NO
    found = (
        pc.index_in(pc.utf8_lower(plain), pc.utf8_normalize(pa.array(list(KIND_OF_WORD)), "NFKC"))
        .fill_null(-1)
        .to_numpy()
    )
    kinds[: len(texts)][found >= 0] = np.array(list(KIND_OF_WORD.values()))[found[found >= 0]]
    return Words(pa.concat_arrays([texts, *spellings]), numbers, kinds)


def _plain_numbers(texts: Any) -> np.ndarray:
    is_number = pc.ascii_is_decimal(texts).to_numpy(zero_copy_only=False)
    is_number[~is_number] = pc.match_substring_regex(texts.filter(~is_number), PLAIN_NUMBER)
    return _known_numbers(pc.ascii_ltrim(pc.if_else(is_number, texts, None), "+").cast(pa.float64()), False)


def _numbers(texts: Any) -> np.ndarray:
    """Also those with a decimal comma or grouped thousands. 1,234 may be either, so the file's other numbers decide."""
    texts = pc.replace_substring(texts, "−", "-")
    numbers = np.nan_to_num(_plain_numbers(texts), nan=np.nan, posinf=np.nan, neginf=np.nan)
    local = np.flatnonzero(np.isnan(numbers))
    texts = texts.take(local)
    fits = {mark: np.asarray(pc.match_substring_regex(texts, pattern)) for mark, pattern in _WITH_DECIMAL.items()}
    proven = [mark for mark, other in (",.", ".,") if (fits[mark] & ~fits[other]).any()]
    if len(proven) == 1:
        digits = pc.replace_substring_regex(texts.filter(fits[proven[0]]), f"[^0-9eE{proven[0]}+-]", "")
        numbers[local[fits[proven[0]]]] = _plain_numbers(pc.replace_substring(digits, ",", "."))
    return numbers
