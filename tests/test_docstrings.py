"""The reference is the docstrings, so each public name describes its parameters, and its examples run."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib
import pytest

import sparsight

PACKAGES = [
    sparsight,
    *(getattr(sparsight, name) for name in sparsight.__all__ if inspect.ismodule(getattr(sparsight, name))),
]
REFERENCE = "".join(page.read_text() for page in (Path(__file__).parents[1] / "docs" / "reference").glob("*.md"))


def is_ours(thing):
    return getattr(getattr(thing, "fget", thing), "__module__", "").startswith("sparsight")


def public_things():
    """Each function, class, method and property once, by its name."""
    found = {}
    for package in PACKAGES:
        for name in package.__all__:
            if inspect.ismodule(thing := getattr(package, name)):
                continue
            found[thing] = name
            for member_name, member in inspect.getmembers(thing) if inspect.isclass(thing) else ():
                is_code = inspect.isfunction(member) or isinstance(member, property)
                if is_code and is_ours(member) and not member_name.startswith(("_", "set_")):
                    found.setdefault(inspect.unwrap(member), f"{name}.{member_name}")
    return {name: thing for thing, name in found.items()}


THINGS = public_things()
WITH_EXAMPLES = [name for name, thing in THINGS.items() if ">>>" in (thing.__doc__ or "")]


@pytest.mark.parametrize("name", THINGS)
def test_every_parameter_is_described(name):
    thing, text = THINGS[name], inspect.getdoc(THINGS[name])
    assert text
    if inspect.isfunction(thing) or hasattr(thing, "fit"):
        described = re.findall(r"\w+", " ".join(re.findall(r"^([*\w, ]+)(?: :.*)?$", text, re.MULTILINE)))
        assert set(inspect.signature(thing).parameters) - {"self", *described} == set()


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(THINGS[name]), {}, name, None, None)
    assert doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS).run(examples).failed == 0


def test_the_manual_lists_every_public_name():
    listed = {name.rpartition(".")[2] for name in re.findall(r"^::: (.*)", REFERENCE, re.MULTILINE)}
    assert {name for name in THINGS if "." not in name} == listed
