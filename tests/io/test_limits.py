"""Files that ask for too much are refused, and large honest ones are read, within a cap on memory."""

import gzip
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory in a way that only Linux enforces")

READ_UNDER_A_CAP = """
import pathlib, resource, sys
import openpyxl, scipy.io
from sparsight import io
from sparsight.io.tables import reading
cap = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (400 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        io.read_image(path) if path.suffix == ".png" else io.read_table(path)
    except ValueError as error:
        print(error)
"""
READ_SCATTERED_ROWS = """
import resource, sys
import numpy as np
from sparsight import io
rows = io.read_table(sys.argv[1]).values
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for start in range(20):
    rows[np.arange(start * 50, rows.shape[0], 1000)]
print(rows.shape[0], (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)
"""


def run(script, path):
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout


def png_of(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + struct.pack(">I", 13) + header + struct.pack(">II", zlib.crc32(header), 0) + b"IDAT"


def test_files_past_a_limit_are_refused_before_memory_is_taken(tmp_path):
    (tmp_path / "wide.png").write_bytes(png_of(12_000, 11_000))
    (tmp_path / "huge.png").write_bytes(png_of(100_000, 100_000))
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0" * (1 << 24)) * 200)
    (tmp_path / "many.idx").write_bytes(b"\0\0\x08\x03" + struct.pack(">3I", 2**31, 28, 28))
    (tmp_path / "one long line.csv").write_text("0,1\n" * 50_000 + "0," * 50_000)
    (tmp_path / "rows.mtx").write_text("%%MatrixMarket matrix coordinate real general\n9000000000 2 1\n1 1 1\n")
    np.savez(tmp_path / "rows.npz", format="coo", shape=[10**10, 2], data=[1], row=[0], col=[0])
    with (tmp_path / "long.csv").open("wb") as file:
        file.truncate(3 << 30)
    with zipfile.ZipFile(tmp_path / "claims.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
        archive.infolist()[0].file_size = 3 << 30
    messages = run(READ_UNDER_A_CAP, tmp_path).splitlines()
    assert len(messages) == 9
    assert [message for message in messages if "the limit of" not in message] == []


def test_memory_does_not_grow_with_the_rows_read(tmp_path):
    np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.uint8, (1_000_000, 784))  # a hole: it takes no disk
    n_rows, megabytes = map(int, run(READ_SCATTERED_ROWS, tmp_path / "rows.npy").split())
    assert n_rows == 1_000_000
    assert megabytes < 20
