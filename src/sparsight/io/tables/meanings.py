"""What the words in cells mean: yes, no, unknown, a number or other text."""

import math
import re
import unicodedata
from array import array
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from sparsight.io.tables.cells import Cells
from sparsight.io.tables.options import TableOptions

# A word's kind is a set of these bits.
BLANK, UNKNOWN, YES, NO, NUMBER, TEXT = 1, 2, 4, 8, 16, 32
OTHER = 64  # neither yes, no nor missing
MARK = 128  # a cross or a tick, whose opposite is usually an empty cell
Y_OR_N, T_OR_F = 256, 512  # a column that mixes these letters holds categories
VALUE, LETTER = YES | NO | NUMBER, MARK | Y_OR_N | T_OR_F

_KIND_OF_WORD = {
    "": BLANK,
    **dict.fromkeys(["?", ".", "na", "n/a", "n.a.", "nan", "null", "#n/a", "#na", "#nv", "<na>", "\\n"], UNKNOWN),
    **dict.fromkeys(["yes", "true", "present", "ja", "wahr", "oui", "vrai", "sí", "sì", "si", "verdadero"], YES),
    **dict.fromkeys(["no", "false", "absent", "nein", "falsch", "non", "faux", "falso"], NO),
    **dict.fromkeys(["x", "×", "✓", "✔", "✔️", "√", "☑", "✅", "●", "•"], YES | MARK),
    **{"y": YES | Y_OR_N, "n": NO | Y_OR_N, "t": YES | T_OR_F, "f": NO | T_OR_F},
}
_WITH_DECIMAL = {
    ",": re.compile(r"[+−-]?([0-9]+|[1-9][0-9]{0,2}([.' \u00a0\u202f][0-9]{3})+),[0-9]+([eE][+-]?[0-9]+)?"),
    ".": re.compile(r"[+−-]?[1-9][0-9]{0,2}([,' \u00a0\u202f][0-9]{3})+\.[0-9]+|[+−-]?[1-9][0-9]{0,2}(,[0-9]{3})+"),
}
_ITEM_HEADING = re.compile(
    r"(?i)(items?|item\(s\)|products?|articles?|sku|basket|v|column)[ _.]?([0-9]*|name|id|description)"
)
_ID_HEADING = re.compile(
    r"(?i:|#|ids?|index|name|row|sample|no\.?|nr\.?|unnamed: 0|__index_level_0__|.*[ _.]id)|.*[a-z]I[dD]"
)


@dataclass(frozen=True)
class Meanings:
    """For each word, its kind and its number (NaN if it is none)."""

    kinds: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, cells: Cells, options: TableOptions) -> Self:
        words = list(islice(cells.words, len(cells.words) - len(cells.measurements)))
        numbers = np.concatenate([_plain_numbers(words), cells.measurements])
        not_numbers = np.flatnonzero(np.isnan(numbers)).tolist()
        local = [code for code in not_numbers if "," in words[code] or "." in words[code] or "−" in words[code]]
        numbers[local] = _local_numbers([words[code] for code in local])
        kinds = np.where(np.isnan(numbers), TEXT | OTHER, NUMBER | OTHER).astype(np.uint16)
        # Whoever says that 2 means yes has not said what 1 and 0 mean.
        if not _numbers_in(options.yes):
            kinds[numbers == 1] = NUMBER | YES
        if not _numbers_in(options.no):
            kinds[numbers == 0] = NUMBER | NO
        known = dict(_KIND_OF_WORD)
        for kind, given in ((YES, options.yes), (NO, options.no), (UNKNOWN, options.missing)):
            known |= {name_key(word): kind for word in given}
            kinds[np.isin(numbers, _numbers_in(given))] = kind if kind == UNKNOWN else kind | NUMBER
        for code in not_numbers:
            word = words[code]
            if kind := known.get(word.lower() if word.isascii() and word.isalnum() else name_key(word), 0):
                kinds[code] = kind
        return cls(kinds, np.where(kinds & NUMBER, numbers, np.nan))


def is_value(word: str) -> bool:
    """Whether a word means yes, no, unknown or a number when no options say otherwise."""
    return not math.isnan(_number(word.replace(",", "."))) or name_key(word) in _KIND_OF_WORD


def is_id_heading(name: str) -> bool:
    return _ID_HEADING.fullmatch(name) is not None


def is_item_heading(name: str) -> bool:
    return _ITEM_HEADING.fullmatch(name) is not None


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def name_key(name: str) -> str:
    """The same for spellings of one name: `Whole  Milk` and `whole milk`, or `4.0` and `4`."""
    if whole := re.fullmatch(r"(-?[0-9]+)\.0+", name):
        return whole[1]
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def item_key(word: str) -> str:
    """As `name_key`, but very short items and categories keep their case, which tells genotypes Aa and aa apart."""
    return name_key(word) if len(word) > 2 else tidy_name(word)


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _plain_numbers(words: list[str]) -> np.ndarray:
    """What `float` makes of each word. There may be millions of different words, so the loop is left to `map`."""
    found, unread = array("d"), iter(words)
    while len(found) < len(words):
        try:
            found.extend(map(float, unread))
        except ValueError:
            found.append(math.nan)
    is_plain = np.isfinite(found)
    if "_" in "".join(words):  # Python reads 1_0 as ten
        is_plain &= ["_" not in word for word in words]
    return np.where(is_plain, found, np.nan)


def _number(word: str) -> float:
    try:
        number = float(word.replace("−", "-"))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) and "_" not in word else math.nan


def _local_numbers(words: list[str]) -> list[float]:
    """Numbers with a decimal comma or grouped thousands. 1,234 could be either, so the file's other numbers decide."""
    fitting = {mark: [bool(pattern.fullmatch(word)) for word in words] for mark, pattern in _WITH_DECIMAL.items()}
    proven = {"," if comma else "." for comma, point in zip(fitting[","], fitting["."], strict=True) if comma != point}
    if len(proven) != 1:
        return list(map(_number, words))
    mark = proven.pop()
    plain = str.maketrans(dict.fromkeys(".,' \u00a0\u202f", "") | {mark: "."})
    return [
        _number(word.translate(plain)) if fits else _number(word)
        for word, fits in zip(words, fitting[mark], strict=True)
    ]


def _numbers_in(words: tuple[str, ...]) -> list[float]:
    return [number for number in map(_number, words) if not math.isnan(number)]
