import copy
import pickle
import zipfile
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparsight import load
from sparsight._core.persist.archive import read_archive, write_archive
from sparsight._core.persist.migrations import FORMAT_VERSION, migrated
from tests.io.test_properties import damage, damaged
from tests.saved_models import VERSION_1

KINDS = list(VERSION_1)
SMALLEST = VERSION_1["dictionary"]
STRANGE_VALUES = [None, -1, 0, 10**9, 0.5, float("nan"), "text", True, [], {}, [[1]], np.zeros(2)]
ARRAY_FAULTS = [
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: array[None],
    lambda array: array.astype(np.float16),
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: np.full_like(array, np.inf if array.dtype.kind == "f" else 100),
]


class RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@cache
def content_of(kind):
    return read_archive(VERSION_1[kind])


def places_in(content, path=()):
    for key, value in content.items():
        yield (*path, key)
        if isinstance(value, dict):
            yield from places_in(value, (*path, key))


def assert_holds(new, old):
    """A later release may add parameters and attributes, and must keep all that there were."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value)
    else:
        np.testing.assert_equal(new, old)


def use(model):
    inputs = model.views_[:2] if hasattr(model, "views_") else np.eye(2, model.n_features_in_)
    return model.predict(inputs) if hasattr(model, "predict") else model.inverse_transform(model.transform(inputs))


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_written_earlier_is_saved_again_whole(tmp_path, kind):
    """Each model's own tests hold these files to the results that they gave."""
    load(VERSION_1[kind]).save(tmp_path / "again")
    assert_holds(read_archive(tmp_path / "again"), {**migrated(content_of(kind), 1), "version": FORMAT_VERSION})


def test_loading_runs_no_code(tmp_path):
    path, sign = tmp_path / "model.npz", tmp_path / "ran"
    for write in (
        lambda: path.write_bytes(pickle.dumps(RunsCode(sign))),
        lambda: np.savez(path, header=np.array([RunsCode(sign)])),
        lambda: write_archive(path, {**content_of(KINDS[0]), "kind": "load"}),
    ):
        write()
        with pytest.raises(ValueError, match="Cannot load"):
            load(path)
    assert not sign.exists()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(b""), "cut short"),
        (lambda path: path.write_bytes(SMALLEST.read_bytes()[:-30]), "cut short"),
        (lambda path: path.write_text("a,b\n1,0\n"), "another format"),
        (lambda path: np.savez(path, rows=np.eye(2)), "other data"),
        (lambda path: np.savez(path, header=np.frombuffer(b"[" * 100_000, np.uint8)), "damaged"),
        (
            lambda path: write_archive(path, {**content_of(KINDS[0]), "version": FORMAT_VERSION + 1}),
            "upgrade sparsight",
        ),
    ],
)
def test_other_files_are_refused_with_the_reason(tmp_path, write, message):
    write(tmp_path / "model.npz")
    with pytest.raises(ValueError, match=rf"Cannot load .*model\.npz.*{message}"):
        load(tmp_path / "model.npz")


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.npz", "w") as archive:
        archive.writestr("header.npy", "")
        archive.infolist()[0].file_size = 5 << 30
    with pytest.raises(ValueError, match="limit of 4 GiB"):
        load(tmp_path / "model.npz")


@settings(max_examples=150)
@given(damage)
def test_damaged_bytes_are_refused_or_change_nothing(tmp_path, how):
    (path := tmp_path / "model.npz").write_bytes(damaged(SMALLEST.read_bytes(), *how))
    try:
        model = load(path)
    except ValueError as error:
        assert "Cannot load" in str(error)
    else:
        np.testing.assert_array_equal(model.components_, load(SMALLEST).components_)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
@given(data=st.data())
def test_an_inconsistent_model_is_refused_or_usable(tmp_path, kind, data):
    content = parent = copy.deepcopy(content_of(kind))
    *keys, last = data.draw(st.sampled_from(list(places_in(content))))
    for key in keys:
        parent = parent[key]
    if isinstance(parent[last], np.ndarray) and parent[last].ndim and parent[last].dtype.kind in "biuf":
        parent[last] = data.draw(st.sampled_from(ARRAY_FAULTS))(parent[last])
    elif data.draw(st.booleans()):
        parent[last] = data.draw(st.sampled_from(STRANGE_VALUES))
    else:
        del parent[last]
    write_archive(tmp_path / "model.npz", content)
    try:
        model = load(tmp_path / "model.npz")
    except ValueError as error:
        assert "Cannot load" in str(error)
    else:
        assert len(use(model)) == 2
