"""A table that lists image files, and perhaps their labels."""

import re
from pathlib import Path

from sparsight.io.images.files import has_image_extension
from sparsight.io.tables.files import naming_errors, read_text_rows
from sparsight.io.wording import brief, some_of

_LABEL_HEADING = re.compile(r"(?i)label|class|category|target|object")


def read_image_list(path: Path, labelled: bool) -> list[tuple[Path, str | None]]:
    """The listed paths, which are relative to the list's folder, each with its label if `labelled`."""
    with naming_errors(path):
        rows = read_text_rows(path)
        table, places = list(rows.values()), list(rows)
        first, column = _first_image(path.parent, table)
        paths = [_resolve(path.parent, row[column]) for row in table[first:]]
        if not labelled:
            return [(image, None) for image in paths]
        label_column = _label_column(table[first - 1] if first else None, table[first:], column)
        labels = [row[label_column] for row in table[first:]]
        if "" in labels:
            raise ValueError(f"{places[first + labels.index('')]} has no label. Add one.")
        return list(zip(paths, labels, strict=True))


def _resolve(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")


def _first_image(folder: Path, table: list[list[str]]) -> tuple[int, int]:
    """The row and column of the first path. Rows above it are a title or a header."""
    for at, row in enumerate(table[:20]):
        for column, cell in enumerate(row):
            if 0 < len(cell) < 250 and (has_image_extension(Path(cell)) or _resolve(folder, cell).is_file()):
                return at, column
    raise ValueError(
        f"none of its columns names image files (it starts with '{brief(table[0][0])}'). List their paths."
    )


def _label_column(header: list[str] | None, rows: list[list[str]], path_column: int) -> int:
    others = [at for at in range(len(rows[0])) if at != path_column and any(row[at] for row in rows)]
    if header is not None:
        others = [at for at in others if _LABEL_HEADING.fullmatch(header[at])] or [at for at in others if header[at]]
    if len(others) != 1:
        found = some_of([rows[0][at] for at in others]) or "nothing"
        raise ValueError(f"beside the first path it has {found}. Give it one column of labels, headed 'label'.")
    return others[0]
