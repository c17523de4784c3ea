"""The columns that an option such as --exclude names."""

import re
from collections.abc import Sequence

from sparsight.io.tables.meanings import name_key
from sparsight.io.wording import brief, some_of


def choose(names: Sequence[str], wanted: Sequence[str], option: str, by_number: bool = True) -> list[int]:
    """The places of columns given by name, by number from 1, by range, or by a list of those with commas."""
    place_of = places_by_name(names) if wanted else {}
    chosen = []
    for text in wanted:
        for part in [text] if name_key(text) in place_of else map(str.strip, text.split(",")):
            numbers = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part) if by_number else None
            if (place := place_of.get(part, place_of.get(name_key(part)))) is not None:
                chosen.append(place)
            elif numbers and 1 <= int(numbers[1]) <= int(numbers[2] or numbers[1]) <= len(names):
                chosen += range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
            else:
                raise ValueError(f"{option} names '{brief(part)}', which is not among {some_of(names, 8)}.")
    return list(dict.fromkeys(chosen))


def places_by_name(names: Sequence[str]) -> dict[str, int]:
    """Each name's place, under its exact spelling and, where that hides no other name, under its key."""
    return {name_key(name): at for at, name in enumerate(names)} | {name: at for at, name in enumerate(names)}
