"""Imports run one way, even those inside functions and those made only for type checking."""

import ast
import subprocess
import sys
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import sparsight

SOURCE = Path(sparsight.__file__).parent
# A part may import only from those in later groups. `_core`, which is not named, comes last.
ORDER = ["__main__", "cli", "reproduce", "report", "datasets", "io", "objects", "causes coding network"]
FILES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


@cache
def nodes_in(module):
    return list(ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))))


def imports_of(module):
    for node in nodes_in(module):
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


def nodes_of(kind):
    return [(module, node) for module in FILES for node in nodes_in(module) if isinstance(node, kind)]


def test_the_package_imports_from_itself_in_the_one_form_that_the_kernel_cache_follows():
    assert not [module for module, node in nodes_of(ast.ImportFrom) if node.level]
    assert not [
        module for module, node in nodes_of(ast.Import) for one in node.names if one.name.startswith("sparsight.")
    ]


def test_nothing_private_or_low_level_is_imported_from_other_libraries():
    imported = [(module, one.name) for module, node in nodes_of(ast.Import) for one in node.names]
    imported += [
        (module, f"{node.module}.{one.name}") for module, node in nodes_of(ast.ImportFrom) for one in node.names
    ]
    assert not [pair for pair in imported if "._" in pair[1] and not pair[1].startswith("sparsight")]
    low_level = {module for module, name in imported if name.startswith(("llvmlite", "ctypes", "numba.extending"))}
    assert low_level == {"_core.compute.vectors"}


def test_no_two_classes_share_a_name():
    names = Counter(node.name for _, node in nodes_of(ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
