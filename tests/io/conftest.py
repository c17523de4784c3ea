import pytest

from sparsight import io


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a table file."""

    def read(content, name="table.csv", reader=io.read_table, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader(tmp_path / name, **options)

    return read
