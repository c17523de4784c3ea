"""The files of a folder, in the order that a person expects."""

import re
from collections.abc import Iterator
from pathlib import Path

_SYSTEM_NAMES = ("__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir")


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts part2 before part10."""
    parts = re.split(r"([0-9]{1,100})", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def files_under(folder: Path, parents: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file at any depth, except hidden ones and those that operating systems leave behind."""
    if folder.resolve() in parents:  # a link back up the tree
        return
    for path in sorted(folder.iterdir(), key=lambda path: natural_order(path.name)):
        if path.name.startswith(".") or path.name in _SYSTEM_NAMES:
            continue
        if path.is_dir():
            yield from files_under(path, parents | {folder.resolve()})
        elif path.is_file() or not path.exists():  # a broken link is reported when it is opened; a pipe would hang
            yield path
