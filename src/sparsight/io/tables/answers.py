"""Answers in words: their levels, the order of a scale, and cells that list several."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from sparsight.io.folders import natural_order
from sparsight.io.tables.names import item_key, name_key, tidy_name

LIST_MARK = "\x1f"  # between the items of a list that a format stores as one
NO_ANSWER = re.compile(
    r"(?i)(i |i'm |i am )?(do(es)? ?n[o'’]t (know|apply)|not (sure|applicable)|unsure|unknown|refused?"
    r"|no (answer|opinion)|(would |'d )?(prefer|rather) not( to)? (say|answer|disclose))\.?"
)
_DEGREES = {"extremely": 5, "completely": 5, "strongly": 4, "very": 4, "quite": 2.5, "moderately": 2, "fairly": 2}
_DEGREES |= {"somewhat": 1.5, "slightly": 1, "not very": 0.5, "not so": 0.5, "not too": 0.5, "not at all": 0.1, "": 3}
_GRADED = re.compile(f"({'|'.join(_DEGREES)}) ?(dis|un|in)?([a-z]{{4,}})")
_SCALES = [
    "never<almost never<very rarely<rarely<seldom<occasionally<sometimes<about half the time<often<frequently<usually"
    "<very often<most of the time<almost always<always",
    "never<yearly<less than monthly<monthly<weekly<daily",
    "not at all<several days<more than half the days<nearly every day",
    "not at all<a little<a little bit<slightly<somewhat<moderately<quite a bit<a lot<very<very much<extremely",
    "none<no<absent<minimal<slight<mild<moderate<severe<very severe<extreme",
    "none<very low<low<medium<moderate<high<very high",
    "terrible<very poor<very bad<poor<bad<fair<average<good<very good<excellent",
]
_ENCLOSING = re.compile(r"""[\[{("']""")
_AMOUNT = re.compile(r"(?<![0-9])[0-9]{1,3}(,[0-9]{3})+(?![0-9])")
_BAND = re.compile(r"(?i)(<|≤|under|below|less than|up to|)[a-z>≥ ]{0,10}?[$€£(\[]?\s*(-?[0-9][0-9,]*\.?[0-9]*)(k\b)?")


def levels_of(words: Iterable[str]) -> tuple[str, ...]:
    """The different answers in natural order, each in its first spelling."""
    spelling = {item_key(word): tidy_name(word) for word in reversed(dict.fromkeys(words))}
    return tuple(sorted(spelling.values(), key=natural_order))


@lru_cache  # the columns of a wide table often share their levels
def in_order(levels: tuple[str, ...]) -> tuple[str, ...]:
    """If the levels are a known scale or bands of numbers, those from low to high, without such as "Don't know"."""
    keys = {name_key(level): level for level in levels if not NO_ANSWER.fullmatch(level)}
    rankings: list[dict[str, float]] = [{step: at for at, step in enumerate(scale.split("<"))} for scale in _SCALES]
    for rank in (*rankings, _ranks_by_degree(keys), _ranks_by_number(keys)):
        if len(keys) > 2 and keys.keys() <= rank.keys() and len({rank[key] for key in keys}) == len(keys):
            return tuple(keys[key] for key in sorted(keys, key=rank.__getitem__))
    return ()


def _ranks_by_degree(keys: Collection[str]) -> dict[str, float]:
    """For scales of one quality and its opposite: "strongly disagree", "somewhat likely", "very unimportant"."""
    ranks = dict.fromkeys([key for key in keys if re.match("neither|neutral$|undecided$", key)], 0.0)
    graded = {key: found for key in keys if key not in ranks and (found := _GRADED.fullmatch(key))}
    if len({found[3] for found in graded.values()}) > 1:
        return {}
    has_opposites = len({bool(found[2]) for found in graded.values()}) > 1  # unlike "very interested"
    return ranks | {
        key: _DEGREES[found[1]] * (-1 if found[2] and has_opposites else 1) for key, found in graded.items()
    }


def _ranks_by_number(keys: Collection[str]) -> dict[str, float]:
    """For "under 18", "18 - 29" and "$50k or more", but not for codes such as "A1"."""
    bands = {key: found for key in keys if not re.match("[a-z]+[0-9]", key) and (found := _BAND.match(key))}
    return {
        key: float(to[2].replace(",", "")) * (1000 if to[3] else 1) - 1e-6 * bool(to[1]) for key, to in bands.items()
    }


def split_answers(cell: str, mark: str, whole: Collection[str] = ()) -> list[str]:
    """The answers in a cell. A mark inside brackets or quotes, or inside one of the `whole` answers, belongs to it."""
    if mark == LIST_MARK or not (whole or _ENCLOSING.search(cell)):
        return list(filter(None, map(str.strip, cell.split(mark))))
    cell = re.sub(r"^(?:c|frozenset)?\(?[\[{(](.*[^\]})])?[\]})]\)?$", r"\1", cell) if _is_bracketed(cell) else cell
    kept = "".join(f"{re.escape(answer)}|" for answer in whole)
    parts = re.findall(rf"""(?i)\s*((?:{kept}'[^']*'(?!\w)|"[^"]*"|\([^()]*\)|[^{re.escape(mark)}])+)""", cell)
    return [answer for part in parts if (answer := re.sub(r"""^(['"])(.*)\1$""", r"\2", part.strip()))]


def _is_bracketed(cell: str) -> bool:
    return re.fullmatch(r"""[\[{].*[\]}]|(c|frozenset)?\([{'"].*\)""", cell) is not None


def list_mark(cells: list[str], known: Collection[str] = (), is_sure: bool = False) -> str | None:
    """The mark between the answers, if these cells list several.

    The evidence is that the same answers turn up at different places in the lists, as "Yes" in "Yes, often" does not.
    """
    is_sure = is_sure or (bool(cells) and all(map(_is_bracketed, cells)) and any("," in cell for cell in cells))
    text = "".join(cells)
    marks = sorted((mark for mark in (LIST_MARK, ";", "|", ",") if mark in text), key=text.count, reverse=True)
    for mark in sorted(marks[:2], key=",".__eq__):  # answers may hold commas themselves
        if mark == "," and "," not in _AMOUNT.sub("", " ".join(set(cells))):
            continue
        lists = list(map({cell: split_answers(cell, mark) for cell in set(cells)}.__getitem__, cells))
        places, uses = defaultdict(set), Counter(answer for answers in lists for answer in answers)
        for answers in lists:
            for place, answer in enumerate(answers):
                places[answer].add(place)
        listed = [answer for answers in lists if len(answers) > 1 for answer in answers]
        is_known = known and all(name_key(cell) not in known for cell in cells if mark in cell)
        moving = [name_key(answer) in known if is_known else len(places[answer]) > 1 for answer in listed]
        recur = is_known or 2 * sum(n for n in uses.values() if n > 1) > uses.total()
        if is_sure or (listed and recur and 2 * sum(moving) >= len(moving)):
            return mark
    return [*marks, " " if " " in text and "[" not in text else ","][0] if is_sure else None


def answers_with_commas(cells: list[str]) -> list[str]:
    """Answers such as "Nuts, seeds": where every cell starts with a capital, a part that does not continues another."""
    if not all(cell[:1].isupper() for cell in cells):
        return []
    found = Counter(answer for cell in cells for answer in re.split(", (?![a-z])", cell) if ", " in answer)
    return sorted((answer for answer in found if not any(other + ", " in answer for other in found)), key=len)[::-1]
