"""Runs every benchmark, each in a process of its own, and prints their tables."""

import subprocess
import sys

for name in ("causes", "coding", "objects", "scaling", "paths"):
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
