"""Safe writes, checkpoints and a read-only installation."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from sparsight._core.compute import compilation
from sparsight._core.persist.archive import write_archive
from sparsight._core.persist.checkpoint import Checkpoint
from sparsight._core.persist.safe_write import replacing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, links and permissions")

WRITE_UNTIL_KILLED = """
import os, signal, sys
from sparsight._core.persist.safe_write import replacing
with replacing(sys.argv[1]) as file:
    file.write(b"new")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def old(tmp_path):
    (tmp_path / "model.npz").write_bytes(b"old")
    return tmp_path / "model.npz"


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


def test_a_full_disk_leaves_the_old_file_and_is_reported_by_name(old, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.npz"):
        write_archive(old, {"weights": np.ones(9)})
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


@posix_only
def test_a_kill_leaves_the_old_file(old):
    assert subprocess.run([sys.executable, "-c", WRITE_UNTIL_KILLED, old]).returncode == -signal.SIGKILL
    assert old.read_bytes() == b"old"


@posix_only
def test_a_private_file_stays_private_and_a_link_stays_a_link(old):
    old.chmod(0o600)
    (link := old.with_name("latest.npz")).symlink_to(old)
    with replacing(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), old.read_bytes(), old.stat().st_mode & 0o777) == (True, b"new", 0o600)


@posix_only
def test_a_pipe_is_written_to_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with replacing(pipe) as file:
            file.write(b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_a_checkpoint_resumes_only_the_same_fit(tmp_path, monkeypatch):
    path, data = tmp_path / "fit.checkpoint", np.arange(5)
    Checkpoint(path, {"k": 2}, data).offer(lambda: {"step": 1})
    assert not path.exists()  # short fits write nothing
    monkeypatch.setattr("sparsight._core.persist.checkpoint.SECONDS_BETWEEN_WRITES", 0)
    Checkpoint(path, {"k": 2}, data).offer(lambda: {"step": 2**100, "weights": data / 3})
    assert Checkpoint(path, {"k": 3}, data).restore() is None
    assert Checkpoint(path, {"k": 2}, data + 1).restore() is None
    same = Checkpoint(path, {"k": 2}, data.copy())
    np.testing.assert_equal(same.restore(), {"step": 2**100, "weights": data / 3})
    same.finish()
    assert not path.exists()


def test_another_file_is_never_used_or_removed_as_a_checkpoint(old):
    with pytest.raises(ValueError, match="is not a checkpoint"):
        Checkpoint(old, "fit").restore()
    assert old.read_bytes() == b"old"


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch):
    def refuse(_):
        raise PermissionError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)

    @compilation.kernel
    def double(number):
        return 2 * number

    assert double(21) == 42
    assert double.stats.cache_path is None
