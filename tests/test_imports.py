"""Imports run one way, even those inside functions and those made only for type checking."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import sparsight

SOURCE = Path(sparsight.__file__).parent
# A part may import only from those in later groups. The shared modules, which are not named, come last.
ORDER = ["__main__", "cli", "reproduce", "report", "datasets", "io", "objects", "causes coding network"]
FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


def imports_of(module):
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "sparsight":
            home = node.module.split(".")[1:]
            for name in node.names:
                inner = ".".join([*home, name.name])
                yield inner if inner in FILES else ".".join(home)


def depth(part):
    return next((at for at, group in enumerate(ORDER) if part in group.split()), len(ORDER))


def test_no_module_imports_itself_by_any_route():
    assert "cli.main" in TopologicalSorter({module: set(imports_of(module)) for module in FILES}).static_order()


def test_no_part_imports_one_above_or_beside_it():
    pairs = {(module.split(".")[0], used.split(".")[0]) for module in FILES for used in imports_of(module)}
    assert ("objects", "network") in pairs
    wrong = {(user, used) for user, used in pairs if user != used and depth(user) >= depth(used) < len(ORDER)}
    assert not wrong


def test_the_package_itself_imports_nothing_heavy():
    script = "import sys, sparsight.io, sparsight.report; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
