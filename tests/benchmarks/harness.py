"""Time whole processes, and print tables."""

import json
import subprocess
import sys
from typing import NamedTuple

IMPORTS = [sys.executable, "-c", "import xarray, dask.array, zarr, numba, rasterio"]
"""The yardstick for commands on small scenes."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def hyperswath(*arguments):
    """The command line for a quiet run that replaces its output."""
    return [sys.executable, "-m", "hyperswath", *map(str, arguments), "--quiet", "--overwrite"]


# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024])
"""


def measure(command, repeats=1):
    """The cost of the quickest of several runs of a command, which must succeed."""
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    return min(Cost(*json.loads(subprocess.check_output(launch))) for _ in range(repeats))


def header(*titles):
    """Start a Markdown table."""
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
