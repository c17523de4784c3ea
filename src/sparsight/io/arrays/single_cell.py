"""Single-cell counts, from 10x Genomics' folders and AnnData's .h5ad files. Cells become rows."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sparsight.io import limits
from sparsight.io.arrays.files import read_matrix_market, table_of
from sparsight.io.formats import optional_library, unpack
from sparsight.io.tables.names import choose
from sparsight.io.tables.options import TableOptions
from sparsight.io.tables.table import Table
from sparsight.io.wording import count, made_unique, some_of


def read_10x(matrix: Path, features: list[list[str]], barcodes: list[list[str]], options: TableOptions) -> Table:
    """The genes by their symbols. Other features, such as antibodies, are left out unless there are no genes."""
    if options.transpose is False:
        raise ValueError("its cells are always made rows. Leave out --no-transpose.")
    table = table_of(read_matrix_market(unpack(matrix)[1]), transpose=True)
    if table.shape != (len(barcodes), len(features)):
        raise ValueError(
            f"its matrix has {table.shape[1]:,} features and {table.shape[0]:,} cells, but {len(features):,} and "
            f"{len(barcodes):,} are named. Take the three files from one run."
        )
    is_gene = np.array([row[2:3] in ([], ["Gene Expression"]) for row in features])
    names = made_unique([row[:2][-1] or row[0] for row in features])
    table = replace(table, column_names=names, row_names=[row[0] for row in barcodes], id_name="barcode")
    if is_gene.all() or not is_gene.any():
        return table
    others = sorted({row[2] for row in features} - {"Gene Expression"})
    return table.keeping(np.flatnonzero(is_gene)).noting(
        f"left out {count(int(np.sum(~is_gene)), 'feature')} ({some_of(others)})"
    )


def read_h5ad(path: Path, options: TableOptions) -> Table:
    """The counts: a layer of that name, or else the first of X and raw that has not been centred."""
    anndata, h5py = optional_library("anndata", "h5ad"), optional_library("h5py", "h5ad")
    with h5py.File(path) as file, warnings.catch_warnings(action="ignore"):  # about files of older versions
        if "obs" not in file or "var" not in file:
            raise ValueError("it is an HDF5 file, but not AnnData's. Save it as .h5ad, .npz or Matrix Market.")
        sizes: list[int] = []
        file.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
        if max(sizes) > limits.MAX_CELLS:
            raise ValueError(f"it holds more values than the limit of {limits.MAX_CELLS:,}. Save fewer cells or genes.")
        data = anndata.read_h5ad(path)
    if options.transpose:
        raise ValueError("its cells are rows already. Leave out --transpose.")
    matrices: dict[str, Any] = {
        "X": data.X,
        "raw": data.raw and data.raw.X,
        **{key: data.layers[key] for key in data.layers if key},
    }
    names = sorted((name for name in matrices if matrices[name] is not None), key=lambda name: name != "counts")
    if options.sheet is not None:
        name = names[choose(names, [options.sheet], "--sheet", by_number=False)[0]]
    else:
        name = next((name for name in names if not matrices[name].min() < 0), names[0])
    obs = data.obs.astype(object).where(data.obs.notna(), "")
    columns = list(map(str, obs.columns))
    carried = {at for at, dtype in enumerate(data.obs.dtypes) if dtype.kind not in "iuf"} | {
        *choose(columns, options.label, "--label")
    }
    unused = [other for other in names if other != name] + [
        column for at, column in enumerate(columns) if at not in carried
    ]
    table = replace(
        table_of(sparse.csr_array(matrices[name]) if sparse.issparse(matrices[name]) else np.asarray(matrices[name])),
        column_names=made_unique(list(map(str, (data.raw if name == "raw" else data).var_names))),
        row_names=list(map(str, data.obs_names)),
        id_name=str(data.obs_names.name or "cell"),
        labels={columns[at]: list(map(str, obs.iloc[:, at])) for at in sorted(carried)},
    )
    return table.noting(f"values from {name}", *([f"left out {some_of(unused)}"] if unused else []))
