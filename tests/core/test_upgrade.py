"""After an upgrade, no kernel runs old code from the cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import sparsight

FILES = {
    "rate.py": "RATE = 2\n",
    "scale.py": """
from sparsight._core.compute.compilation import helper
from sparsight.trial import (
    rate,
)

@helper
def scaled(number):
    return rate.RATE * number
""",
    "entry.py": """
from sparsight._core.compute.compilation import kernel
from sparsight.trial.scale import scaled

@kernel
def run(number):
    return scaled(number)
""",
    "unrelated.py": "",
}
RUN = "from sparsight.trial.entry import run; print(run(21), 'cached' if run.stats.cache_hits else 'compiled')"


def test_a_kernel_is_compiled_again_when_any_source_that_it_reaches_has_changed(tmp_path):
    package = shutil.copytree(
        Path(sparsight.__file__).parent, tmp_path / "sparsight", ignore=shutil.ignore_patterns("__pycache__")
    )
    (trial := package / "trial").mkdir()
    for name, source in FILES.items():
        (trial / name).write_text(source)

    def run():
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-B", "-c", RUN], env=environment, text=True).strip()

    assert run() == "42 compiled"
    (trial / "unrelated.py").write_text("changed = True")
    assert run() == "42 cached"
    (trial / "rate.py").write_text("RATE = 3\n")  # two imports away from the kernel, and of the same length
    assert run() == "63 compiled"
