"""What all benchmarks share: timing, peak memory, and tables in Markdown."""

import ctypes
import gc
import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path

PAGES = Path(__file__).parents[1] / "docs" / "benchmarks"


def timed(job, repeats=1, clock=time.perf_counter):
    """The least time that `job()` took in `repeats` runs, and its last result."""
    best = float("inf")
    for _ in range(repeats):
        start = clock()
        result = job()
        best = min(best, clock() - start)
    return best, result


def with_peak_memory(job, *args):
    """The peak resident megabytes (Linux) of this process while it runs `job(*args)`, and the result."""
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    result = job(*args)
    return _megabytes("VmHWM"), result


def with_extra_memory(job, *args):
    """The same, less what the process held before."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or what earlier jobs freed would be reused unseen
    before = _megabytes("VmRSS")
    peak, result = with_peak_memory(job, *args)
    return max(peak - before, 0), result


def _megabytes(measure):
    return int(re.search(rf"{measure}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def in_fresh_process(job, *args):
    """`with_peak_memory` in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(with_peak_memory, job, *args).result()


def print_table(title, header, rows):
    """Print a table row by row. With --write, also put it under the same title on the benchmark's page."""
    print(f"\n## {title}\n")
    lines = []
    for row in chain([header, ["---"] * len(header)], rows):
        lines.append("| " + " | ".join(map(str, row)) + " |")
        print(lines[-1], flush=True)
    if "--write" in sys.argv:
        _write_table(PAGES / f"{Path(sys.argv[0]).stem}.md", title, "\n".join(lines) + "\n")


def _write_table(page, title, table):
    """Replace the first table under this heading, and keep the prose round it. A new title goes to the page's end."""
    text = page.read_text() if page.exists() else ""
    heading_and_prose = rf"^#+ {re.escape(title)}\n(?:(?![#|]).*\n)*"
    if found := re.search(rf"({heading_and_prose})(?:\|.*\n)*", text, re.MULTILINE):
        page.write_text(text[: found.end(1)] + table + re.sub(r"\A(?=#)", "\n", text[found.end() :]))
    else:
        page.write_text(f"{text}\n## {title}\n\n{table}")


def run_sections(*sections):
    """Run the functions named on the command line, or all of them."""
    by_name = {section.__name__: section for section in sections}
    asked = [name for name in sys.argv[1:] if name != "--write"]
    if unknown := set(asked) - set(by_name):
        sys.exit(f"Unknown section {', '.join(unknown)}. Choose from: {', '.join(by_name)}.")
    for name in asked or by_name:
        by_name[name]()
