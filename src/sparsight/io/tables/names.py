"""Names of columns and items: when two are the same, what a heading tells, and which ones an option means."""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from sparsight.io.wording import brief, made_unique, some_of

_SUFFIX = r"s?[ _.-]?(id|no|nr|number|num|name|code|key|barcode|description|symbol)?\.?"
_PURCHASES = "order|basket|transaction|trans|invoice|receipt|bill|cart"
PURCHASE_HEADING = re.compile(f"(?i)({_PURCHASES}){_SUFFIX}")
SAMPLE_HEADING = re.compile(
    f"(?i)({_PURCHASES}|user|customer|client|member|patient|subject|participant|respondent|person|student|case|sample"
    f"|isolate|strain|genome|cell|site|plot|doc|document|session|encounter|record){_SUFFIX}|[tpu]?id|primaryid"
)
ITEM_HEADING = re.compile(
    r"(?i)(item|item\(s\)|product|article|sku|stock|symptom|diagnosis|diagnose|condition|icd[0-9]*|code|drug|medication"
    f"|gene|species|taxon|movie|book|artist|tag|term|word|ingredient|feature|variable|question|description){_SUFFIX}"
)
ID_HEADING = re.compile(
    r"(?i:|#|ids?|index|name|row|sample|seqn|no\.?|nr\.?|unnamed: 0|.*[ _.]id|(respondent|response)id)|.*[a-z]I[dD]"
)
_NUMBERED = re.compile(r"(.*?)([0-9]{1,6})\)?")
_DIGIT = re.compile(r"\d")
DATE = re.compile(
    r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{2,4}\b.*|[0-9]{1,2}:[0-9]{2}.*|[0-9]{1,2}[- ]\w{3}[- ][0-9]{2}.*"
)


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


def has_digit(word: str) -> bool:
    return _DIGIT.search(word) is not None


def numbered(column: int) -> str:
    """The name of a column that has none."""
    return f"column {column + 1}"


def column_names(header: Sequence[str] | None, width: int) -> list[str]:
    return made_unique([name or numbered(at) for at, name in enumerate(header or [""] * width)])


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where each wanted name is among `names`, or -1. An exact spelling goes before one in another letter case."""
    place_of = {name: at for at, name in enumerate(names)} if wanted else {}
    if not all(name in place_of for name in wanted):
        place_of = {name_key(name): at for at, name in enumerate(names)} | place_of
    return [place_of[name] if name in place_of else place_of.get(name_key(name), -1) for name in wanted]


def choose(
    names: Sequence[str], wanted: Sequence[str], option: str, by_number: bool = True, aliases: Sequence[str] = ()
) -> list[int]:
    """The places of columns given by name, by number from 1, by range, or by a list of those with commas."""
    chosen, known = [], [*aliases, *names]
    for text in wanted:
        parts = [text] if places_of([text], known) != [-1] else [part.strip() for part in text.split(",")]
        for part, place in zip(parts, places_of(parts, known), strict=True):
            numbers = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part) if by_number else None
            if place >= 0:
                chosen.append(place % len(names))
            elif numbers and 1 <= int(numbers[1]) <= int(numbers[2] or numbers[1]) <= len(names):
                chosen += range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
            else:
                raise ValueError(f"{option} names '{brief(part)}', which is not among {some_of(names, 8)}.")
    return list(dict.fromkeys(chosen))


def as_argument(names: Sequence[str], columns: Sequence[int]) -> str:
    """What to type after an option so that `choose` gives these columns."""
    plain = [names[at] for at in columns if re.fullmatch(r"\w[^,]{0,30}", names[at]) and names[at] != numbered(at)]
    if len(plain) == len(columns) <= 4:
        return shlex.quote(",".join(plain))
    among = set(columns)
    firsts, lasts = ([at + 1 for at in sorted(among) if at + step not in among] for step in (-1, 1))
    runs = zip(firsts, lasts, strict=True)
    return ",".join(f"{first}-{last}" if first < last or str(first) in names else str(first) for first, last in runs)


def numbered_series(header: Sequence[str]) -> list[tuple[str, list[int]]]:
    """Runs of headings that count up from 0, 1 or 2, such as "dx1, dx2": the stem of each run, and its columns."""
    parts = [
        (found[1], int(found[2]) - at) if (found := _NUMBERED.fullmatch(name)) else None
        for at, name in enumerate(header)
    ]
    runs = [(part, [at for at, _ in run]) for part, run in groupby(enumerate(parts), itemgetter(1)) if part]
    return [(stem.strip(" _.-(") or "items", run) for (stem, lead), run in runs if len(run) > 1 and lead + run[0] <= 2]


def first_item_column(header: Sequence[str]) -> int | None:
    """Where the items start, if a row ends in a series of numbered headings or in one such as "items"."""
    last = max((at for at, name in enumerate(header) if name), default=0)
    firsts = [columns[0] for _, columns in numbered_series(header) if columns[-1] == last]
    return firsts[0] if firsts else last if ITEM_HEADING.fullmatch(header[last]) else None
