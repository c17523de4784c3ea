import gzip
import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from sparsight import datasets
from sparsight.datasets import public
from tests.io.test_formats import idx_bytes


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder served on loopback as the second of two mirrors, with an empty cache and no local data."""
    (folder := tmp_path / "served").mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
    mirrors = [f"http://127.0.0.1:{server.server_port}{path}" for path in ("/gone", "")]
    monkeypatch.setattr(public, "_MNIST_MIRRORS", mirrors)
    monkeypatch.setattr(public, "_COIL_MIRRORS", mirrors)
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("SPARSIGHT_DATA", raising=False)
    yield folder
    server.shutdown()
    server.server_close()


def test_a_download_is_checked_and_kept(mirror, monkeypatch):
    arrays = {"t10k-images-idx3-ubyte.gz": np.full((2, 28, 28), 9), "t10k-labels-idx1-ubyte.gz": np.array([7, 2])}
    for name, array in arrays.items():
        (mirror / name).write_bytes(gzip.compress(idx_bytes(array)))
    with pytest.raises(OSError, match=r"Could not download.*SPARSIGHT_DATA"):  # not the real file's checksum
        datasets.load_mnist("test")
    for name in arrays:
        monkeypatch.setitem(public._MNIST_SHA256, name, hashlib.sha256((mirror / name).read_bytes()).hexdigest())
    assert datasets.load_mnist("test").labels.tolist() == [7, 2]
    for name in arrays:
        (mirror / name).unlink()
    assert datasets.load_mnist("test").images.mean() == 9


def test_a_downloaded_archive_is_unpacked(mirror, monkeypatch):
    Image.new("L", (4, 4), 50).save(png := BytesIO(), "PNG")
    with zipfile.ZipFile(path := mirror / "coil-20-proc.zip", "w") as archive:
        for label, pose in np.ndindex(20, 72):
            archive.writestr(f"coil-20-proc/obj{label + 1}__{pose}.png", png.getvalue())
    monkeypatch.setattr(public, "_COIL_SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    np.testing.assert_array_equal(datasets.load_coil20(size=2).images, np.full((1440, 2, 2), 50))


def test_the_faces_say_where_to_put_them(monkeypatch):
    monkeypatch.delenv("SPARSIGHT_DATA", raising=False)
    with pytest.raises(FileNotFoundError, match="SPARSIGHT_DATA"):
        datasets.load_orl_faces()


def test_digits_span_the_grey_range():
    digits = datasets.load_digits()
    assert (digits.images.shape, digits.images.dtype, digits.images.max()) == ((1797, 8, 8), np.uint8, 255)


def test_the_real_data_sets(real_data):
    for name, sha256 in public._MNIST_SHA256.items():
        assert hashlib.sha256((real_data / "mnist" / name).read_bytes()).hexdigest() == sha256
    assert datasets.load_mnist("test").labels[:5].tolist() == [7, 2, 1, 0, 4]
    coil = datasets.load_coil20(size=128)
    (index,) = np.flatnonzero((coil.labels == 10) & (coil.poses == 3))
    np.testing.assert_array_equal(coil.images[index], Image.open(real_data / "coil-20" / "obj10__3.png"))
    assert datasets.load_orl_faces().images.shape == (400, 112, 92)
