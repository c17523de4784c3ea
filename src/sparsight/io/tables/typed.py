"""Formats that store names and types: Parquet, Feather, SPSS, Stata, SAS, ARFF and JSON. Each has its own library."""

import json
import re
import tempfile
from io import StringIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from sparsight.io import limits
from sparsight.io.formats import optional_library
from sparsight.io.tables.answers import LIST_MARK
from sparsight.io.tables.cells import RawCells
from sparsight.io.tables.names import tidy_name
from sparsight.io.tables.plan import ColumnPlan
from sparsight.io.tables.words import KIND_OF_WORD, CellBlock, encode, spell_number


def cells_of(columns: list[Any], names: list[str] | None) -> RawCells:
    """Arrow arrays as cells. Numbers stay numbers, and categories keep their order."""
    n_rows, declared, pieces = len(columns[0]) if columns else 0, {}, []
    limits.check_cells(n_rows, len(columns))
    names = names and list(map(tidy_name, names))
    for at, column in enumerate(columns):
        name, column = names[at] if names else "", column if isinstance(column, pa.Array) else column.combine_chunks()
        if pa.types.is_dictionary(column.type):
            levels = tuple(column.dictionary.cast(pa.string()).to_pylist())
            declared[name] = ColumnPlan(name, "ordered" if column.type.ordered else "category", levels)
            column = column.dictionary_decode()
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            declared[name] = ColumnPlan(name, "several answers", detail=LIST_MARK)
            column = pc.binary_join(column.cast(pa.list_(pa.string())), LIST_MARK)
        if pa.types.is_nested(column.type):
            raise ValueError(f"column '{name}' holds records. Save one value, or one list of items, in each cell.")
        if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        elif pa.types.is_timestamp(column.type):
            column = pc.replace_substring_regex(column.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
        elif not pa.types.is_integer(column.type) and not pa.types.is_boolean(column.type):
            column = column.cast(pa.string())
        pieces.append(CellBlock.of(column))
    words, codes = encode(pieces)
    rows, codes = np.arange(n_rows + 1), codes.reshape(len(columns), n_rows).T.ravel()
    return RawCells(words, codes, rows * len(columns), rows[1:], is_bare=True, header=names, declared=declared)


def cells_of_table(table: Any) -> RawCells:
    while any(pa.types.is_struct(column.type) for column in table.columns):
        table = table.flatten()
    return cells_of(table.columns, ["" if name == "__index_level_0__" else name for name in table.column_names])


def read_parquet(source: Any) -> Any:
    """An Arrow table, with pandas' index as its first columns."""
    from pyarrow import parquet

    file = parquet.ParquetFile(source)
    limits.check_cells(file.metadata.num_rows, file.metadata.num_columns)
    limits.check_bytes(sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)))
    return with_index_first(file.read())


def with_index_first(table: Any) -> Any:
    for index in (table.schema.pandas_metadata or {}).get("index_columns", [])[::-1]:
        if isinstance(index, str) and index in table.column_names:
            table = table.drop_columns([index]).add_column(0, index, table[index])
        elif isinstance(index, dict) and (index["name"] or (index["start"], index["step"]) != (0, 1)):
            ids = range(index["start"], index["stop"], index["step"])  # consecutive IDs are kept only in the metadata
            if len(ids) == len(table) and index["name"] not in table.column_names:
                table = table.add_column(0, str(index["name"] or "__index_level_0__"), pa.array(np.array(ids)))
    return table


def read_parquet_folder(folder: Path, paths: list[Path]) -> Any:
    """The files' rows in one table. A folder named like `year=2024` gives its rows a column."""
    tables: list[Any] = []
    for path in paths:
        table = read_parquet(path)
        for name, value in (part.split("=", 1) for part in path.parent.relative_to(folder).parts if "=" in part):
            if name not in table.column_names:
                table = table.append_column(
                    name, pa.repeat(unquote(value).replace("__HIVE_DEFAULT_PARTITION__", ""), len(table))
                )
        if tables and set(table.column_names) - {"__index_level_0__"} != set(tables[0].column_names) - {
            "__index_level_0__"
        }:
            raise ValueError(f"{path.name} and {paths[0].name} have different columns. Move one out of the folder.")
        tables.append(table)
        limits.check_cells(sum(map(len, tables)), table.num_columns)
    return pa.concat_tables(tables, promote_options="permissive").unify_dictionaries()


def read_statistics_file(file_format: str, data: bytes) -> RawCells:
    """SPSS, Stata or SAS. Labelled values are read as their labels, and the file's own missing values are missing."""
    pyreadstat = optional_library("pyreadstat", "spss")
    with tempfile.TemporaryDirectory() as folder:  # the data may have been unpacked, and the library takes a path
        (path := Path(folder) / "table").write_bytes(data)
        read = getattr(pyreadstat, f"read_{file_format}")
        size = read(str(path), metadataonly=True)[1]
        limits.check_cells(size.number_rows or 1, size.number_columns)
        frame, about = read(str(path))
    columns = []
    for name, column in frame.items():
        labels, codes = about.variable_value_labels.get(name, {}), sorted(column.dropna().unique().tolist())
        is_yes_no = {*codes, *labels} == {0, 1} and not all(label.lower() in KIND_OF_WORD for label in labels.values())
        if is_yes_no or not labels.keys() & set(codes):
            columns.append(pa.array(column, from_pandas=True))
            continue
        levels = [str(labels.get(code, code if isinstance(code, str) else spell_number(float(code)))) for code in codes]
        places = pa.array(column.map(dict(zip(codes, range(len(codes)), strict=True))), pa.int32(), from_pandas=True)
        is_ordered = about.variable_measure.get(name) == "ordinal" or (len(labels) < len(codes) <= 12)
        columns.append(pa.DictionaryArray.from_arrays(places, pa.array(levels, pa.string()), ordered=is_ordered))
    return cells_of(columns, list(frame.columns))


def read_arff(text: str) -> RawCells:
    from scipy.io import arff

    text = re.sub(r"""'[^'\n]*'|"([^"'\n]*)\"""", lambda quoted: f"'{quoted[0][1:-1]}'", text)  # SciPy takes only these
    head, *body = re.split(r"(?im)^\s*@data\b.*\n?", text, maxsplit=1)
    head = re.sub(r"(?m)^[ \t]+", "", head) + "\n@data\n"
    lines = [line for line in map(str.strip, "".join(body).split("\n")) if line and not line.startswith("%")]
    try:
        about = arff.loadarff(StringIO(head))[1]
        unsaid = [about[name][1][0] if about[name][0] == "nominal" else "0" for name in about.names()]
        limits.check_cells(len(lines), len(unsaid))
        for at, line in enumerate(lines):
            if line.startswith("{"):  # a sparse line gives the cells that differ from their column's first value
                said = dict(re.findall(r"([0-9]+)\s+('[^']*'|[^,}]+)", line))
                lines[at] = ",".join(said.get(str(column), repr(value)) for column, value in enumerate(unsaid))
        rows = arff.loadarff(StringIO(head + "\n".join(lines)))[0]
    except (NotImplementedError, UnicodeError, arff.ArffError) as error:
        raise ValueError(f"SciPy's ARFF reader does not take it ({error}). Save it from Weka as CSV.") from error
    columns = [
        pa.array(rows[name].astype(str) if rows[name].dtype.kind == "S" else rows[name]) for name in about.names()
    ]
    return cells_of(columns, [name.strip("'\"") for name in about.names()])


def read_json(text: str) -> RawCells:
    """A list of baskets or of records, whole or one to a line; or an object with each ID's basket."""
    values, at, decoder = [], 0, json.JSONDecoder()
    try:
        while start := re.compile(r"\S").search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg}). Mend it.") from None
    whole = values[0] if len(values) == 1 else None
    if isinstance(whole, list) and all(isinstance(value, list | dict) for value in whole):
        values = whole
    elif isinstance(whole, dict) and all(isinstance(value, list | dict) for value in whole.values()):
        lists = [value for value in whole.values() if isinstance(value, list)]
        if len(lists) < len(whole) or all(len(set(map(str, items))) < len(items) == len(lists[0]) for items in lists):
            raise ValueError("its keys may name rows or columns. Save a list of records, as with orient='records'.")
        values = [{"id": name, "items": items} for name, items in whole.items()]
    if all(isinstance(row, list) and not any(isinstance(item, list | dict) for item in row) for row in values):
        return RawCells.of_rows([["" if item is None else str(item) for item in row] for row in values], is_bare=True)
    try:
        return cells_of_table(pa.Table.from_struct_array(pa.array(values)))
    except (pa.ArrowException, TypeError) as error:
        raise ValueError(
            f"its JSON is neither lists of items nor records of one form ({error}). Save it as CSV."
        ) from error
