"""What kind of file a path holds, judged by its content, and its bytes once unpacked."""

import bz2
import gzip
import importlib
import lzma
import re
import zipfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

from sparsight._core.persist.safe_write import PathLike
from sparsight.io import limits
from sparsight.io.arrays.idx import is_idx
from sparsight.io.folders import files_under
from sparsight.io.images.files import NotAnImageError, has_image_extension, open_image

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_SIGNATURES = {
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1\x15",
    "feather": rb"ARROW1\0",
    "mat": rb"MATLAB 5\.0 MAT",
    "mtx": rb"%%MatrixMarket",
    "hdf5": rb"\x89HDF",
    "sav": rb"\$FL[23]@",
    "dta": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
}
_REFUSED = {
    b"MATLAB 7.3 MAT": "it is a MATLAB 7.3 file. Save it again with save(name, '-v7').",
    b"\xd0\xcf\x11\xe0": "it is an old or password-protected Excel file. Save it as .xlsx or CSV, without a password.",
    b"\x89PNG": "it is an image. To use images as rows, name their folder.",
    b"\xff\xd8\xff": "it is an image. To use images as rows, name their folder.",
    b"%PDF-": "it is a PDF. Save the table as CSV or .xlsx.",
    b"version https://git-lfs": "it is a Git LFS pointer. Fetch the data with 'git lfs pull'.",
}
_TENX_MATRIX = re.compile(r"([^.].*|)matrix\.mtx(\.gz)?")
_UNPACKED_ON_TRUST = 64 << 20


def unpack(path: Path) -> tuple[str, bytes]:
    """The name of a file's format, and its content without any compression around it."""
    limits.check_bytes(path.stat().st_size)
    with path.open("rb") as file:
        data = file.read() if path.is_file() else file.read(limits.MAX_BYTES + 1)
    limits.check_bytes(len(data))
    for signature, unpacker in _UNPACKERS.items():
        if data.startswith(signature) and (signature != b"BZh" or data[4:10] == b"1AY&SY"):  # or it is a heading
            data = _decompress(unpacker(BytesIO(data)))
    if data.startswith(b"PK\x03\x04") and (member := _only_member(data)) is not None:
        data = member
    return _format_of(data), data


def signature_of(path: Path) -> str | None:
    """The binary format that a file starts like, before any unpacking."""
    if not path.is_file():  # a pipe can be read only once
        return None
    with path.open("rb") as file:
        return _signature(file.read(32))


def _signature(data: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, data)), None)


def optional_library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise ValueError(f"this format needs {name}. Install it with: pip install 'sparsight[{extra}]'.") from None


def parquet_files(folder: Path) -> list[Path]:
    """Names that start with an underscore are Spark's and Hive's own records."""
    paths = (path for path in files_under(folder) if path.suffix.lower() in (".parquet", ".parq", ".pq", ""))
    paths = (path for path in paths if not any(part[0] == "_" for part in path.relative_to(folder).parts))
    return [path for path in paths if path.suffix or signature_of(path) == "parquet"]


def tenx_files(path: Path) -> list[Path]:
    """The matrix, features and barcodes of 10x Genomics' output, given its folder or its matrix. Else nothing."""
    matrices = [found for found in (path.iterdir() if path.is_dir() else [path]) if _TENX_MATRIX.fullmatch(found.name)]
    if len(matrices) > 1:
        raise ValueError(f"{path} holds the 10x matrices of several samples. Name one, such as {min(matrices)}.")
    for matrix in matrices:
        prefix = _TENX_MATRIX.sub(r"\1", matrix.name)
        files = [
            [matrix.with_name(f"{prefix}{name}.tsv{end}") for name in names for end in ("", ".gz")]
            for names in (("features", "genes"), ("barcodes",))
        ]
        if all(found := [list(filter(Path.is_file, choices)) for choices in files]):
            return [matrix, found[0][0], found[1][0]]
    return []


def shard_files(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.suffix.lower() in (".npy", ".npz")]


def data_files(folder: Path) -> list[Path]:
    """The files that a command may read when it is given this folder."""
    if holds_images(folder):
        return [path for path in files_under(folder) if holds_images(path)]
    return tenx_files(folder) or parquet_files(folder) or shard_files(folder)


def holds_images(path: PathLike) -> bool:
    """Whether a path is an image or a folder with images, rather than a table, an array or a folder of those.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    bool
        True if the path is for `read_images`, and False if it is for `read_table` or `read_signals`.

    Examples
    --------
    >>> from sparsight.io import holds_images
    >>> holds_images("cat.jpg"), holds_images("survey.csv")
    (True, False)
    """
    path = Path(path)
    if path.is_dir():
        n_shards = len(tenx_files(path) or parquet_files(path) or shard_files(path))
        return n_shards == 0 or n_shards < sum(map(has_image_extension, files_under(path)))
    if has_image_extension(path) or not path.is_file() or signature_of(path):
        return has_image_extension(path)
    try:
        with open_image(path):
            return True
    except NotAnImageError:
        return False
    except ValueError:  # too large or damaged, which its reader will say
        return True


def _decompress(stream: Any) -> bytes:
    with stream:
        data = stream.read(_UNPACKED_ON_TRUST)
        if len(data) < _UNPACKED_ON_TRUST:
            return data
        size = len(data)
        while piece := stream.read(1 << 20):  # the size is stated nowhere, so count before keeping anything more
            size += len(piece)
            limits.check_bytes(size)
        stream.seek(0)
        return stream.read(size)


def _only_member(data: bytes) -> bytes | None:
    """The file in a plain zip archive; None for the formats that are zip archives themselves."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        return archive.read(names[0]) if len(names) == 1 and not names[0].endswith(".npy") else None


def _format_of(data: bytes) -> str:
    for signature, problem in _REFUSED.items():
        if data.startswith(signature):
            raise ValueError(problem)
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(BytesIO(data)) as archive:
            limits.check_bytes(sum(member.file_size for member in archive.infolist()))
            if all(name.endswith(".npy") for name in archive.namelist()):
                return "npz"
            if "xl/workbook.xml" in archive.namelist():
                return "xlsx"
        raise ValueError("it is an archive of several files, or an OpenDocument sheet. Unpack it, or save it as .xlsx.")
    if is_idx(data[:4]):
        return "idx"
    return _signature(data) or "text"
