"""How `sparsight dictionary encode` writes codes."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparsight._core.persist.safe_write import replacing
from sparsight.cli.results import by_block, write_results

if TYPE_CHECKING:
    from sparsight.coding import ImageCodes, SparseDictionary
    from sparsight.io import Table


def _is_npz(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".npz"


def _write_npz(output: Any, codes: Any, **extras: Any) -> None:
    """What `scipy.sparse.save_npz` writes, with further arrays."""
    import numpy as np

    parts = {name: getattr(codes, name) for name in ("data", "indices", "indptr", "shape")}
    with replacing(output) as file:
        np.savez(file, format=b"csr", _is_array=True, **parts, **extras)


def write_signal_codes(output: Path | None, dictionary: "SparseDictionary", table: "Table", as_json: bool) -> None:
    if _is_npz(output):
        _write_npz(output, dictionary.transform(table.values))
        return
    columns = [f"atom {atom}" for atom in range(len(dictionary.components_))]
    write_results(output, columns, by_block(dictionary.transform, table), table=table, as_json=as_json)


def write_image_codes(output: Path | None, names: list[str], coded: Iterator["ImageCodes"], as_json: bool) -> None:
    import numpy as np
    from scipy import sparse

    if _is_npz(output):
        images = list(coded)
        _write_npz(
            output,
            sparse.vstack([image.codes for image in images], format="csr"),
            means=np.vstack([image.means for image in images]),
            corners=np.vstack([image.corners for image in images]),
            image=np.repeat(np.arange(len(images)), [len(image.means) for image in images]),
            names=np.array(names),
        )
        return

    def blocks() -> Iterator[list[list[Any]]]:
        for name, image in zip(names, coded, strict=True):
            atoms, values, starts = image.codes.indices, image.codes.data, image.codes.indptr
            for row, (top, left) in enumerate(image.corners.tolist()):
                used = slice(starts[row], starts[row + 1])
                yield [[name, top, left, image.means[row], atoms[used], values[used]]]

    write_results(output, ["image", "top", "left", "mean", "atoms", "values"], blocks(), as_json=as_json)
