"""Small phrases for messages."""

from collections.abc import Sequence


def count(number: int, one: str, many: str | None = None) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def some_of(names: Sequence[object], shown: int = 3) -> str:
    """`a, b, c and 17 more`."""
    if len(names) <= shown + 1:
        return ", ".join(map(brief, names))
    return f"{', '.join(map(brief, names[:shown]))} and {len(names) - shown:,} more"


def brief(value: object) -> str:
    """A value from a user's file, made short and safe to print."""
    text = str(value)
    text = text if len(text) <= 40 else f"{text[:20]}...{text[-17:]}"  # questions and paths differ at their ends
    return "".join(letter if letter.isprintable() else " " for letter in text)


def made_unique(names: Sequence[str]) -> list[str]:
    """The names, with `.1`, `.2` and so on after repeats, as pandas numbers them."""
    taken, repeats = set(names), dict.fromkeys(names, -1)
    unique = []
    for name in names:
        repeats[name] += 1
        while repeats[name] and f"{name}.{repeats[name]}" in taken:
            repeats[name] += 1
        unique.append(f"{name}.{repeats[name]}" if repeats[name] else name)
    return unique
