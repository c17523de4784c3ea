"""Users' data frames and masked arrays, as plain numbers with NaN for what is missing."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def is_frame(X: object) -> bool:
    """Whether X is a data frame in memory: pandas', polars', Arrow's or another that narwhals knows."""
    if not hasattr(X, "columns"):  # spares arrays the import
        return False
    import narwhals.dependencies

    return narwhals.dependencies.is_into_dataframe(X)


def as_pandas(frame: Any) -> "pd.DataFrame":
    """Any data frame as pandas', with its columns' types."""
    import narwhals
    import pandas as pd

    return frame if isinstance(frame, pd.DataFrame) else narwhals.from_native(frame, eager_only=True).to_pandas()


def like_frame(result: "pd.DataFrame", given: Any) -> Any:
    """`result` as a frame of the library that `given` comes from."""
    import narwhals
    import pandas as pd

    if isinstance(given, pd.DataFrame):
        return result
    columns = narwhals.from_native(result).to_arrow()
    return narwhals.from_arrow(columns, backend=narwhals.get_native_namespace(given)).to_native()


def unmasked(X: Any) -> Any:
    """A masked array, or a list of masked rows, as floats with NaN under the mask. Anything else is as it was."""
    if isinstance(X, list | tuple) and any(np.ma.isMaskedArray(row) for row in X):
        X = np.ma.stack(X)
    if not np.ma.isMaskedArray(X):
        return X
    if not np.ma.is_masked(X):
        return X.data
    return np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)


def as_numbers(X: Any) -> Any:
    """X in a form that scikit-learn's validation reads rightly. A frame stays one, so it keeps its column names."""
    if not is_frame(X):
        return unmasked(X)
    import pandas as pd

    frame = as_pandas(X)
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes)):
        return frame
    if all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value in (0,) for dtype in set(frame.dtypes)):
        return frame if all(dtype.subtype.kind in "iuf" for dtype in frame.dtypes) else _sparse_numbers(frame)
    numbers = np.empty(frame.shape, order="F")
    for place, (name, column) in enumerate(frame.items()):
        numbers[:, place] = _column_numbers(name, column)
    return pd.DataFrame(numbers, frame.index, frame.columns, copy=False)


def _sparse_numbers(frame: "pd.DataFrame") -> "pd.DataFrame":
    import pandas as pd

    return frame.astype(pd.SparseDtype(np.float32, 0))


def _column_numbers(name: object, column: "pd.Series") -> np.ndarray:
    import pandas as pd

    if not pd.api.types.is_numeric_dtype(column.dtype):
        cells = column.astype(object)
        column = pd.to_numeric(cells, errors="coerce")
        if (is_text := column.isna() & cells.notna()).any():
            raise ValueError(
                f"Column {name!r} holds the value {cells[is_text].iloc[0]!r}, which is not a number. "
                "Recode the column or leave it out."
            )
    return column.to_numpy(np.float64, na_value=np.nan)
