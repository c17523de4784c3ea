"""What all benchmarks share: timing, peak memory, and tables in Markdown."""

import ctypes
import gc
import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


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
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def run_sections(*sections):
    """Run the functions named on the command line, or all of them."""
    by_name = {section.__name__: section for section in sections}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"Unknown section {', '.join(unknown)}. Choose from: {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
