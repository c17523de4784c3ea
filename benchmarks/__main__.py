"""Runs every benchmark, each in a process of its own, and prints their tables. With --write it updates their pages."""

import subprocess
import sys

for name in ("causes", "photographs", "objects", "network", "restoration", "coding", "tables", "scaling", "paths"):
    print(f"\n# {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]], check=True)
