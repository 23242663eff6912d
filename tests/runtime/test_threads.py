"""Thread counts and memory follow the allocation."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
from dask.system import cpu_count

from hyperswath.runtime.options import Compute
from hyperswath.runtime.runner import LocalRunner
from hyperswath.runtime.threads import allocated_cores, allocated_memory, thread_environment


@pytest.mark.parametrize(
    ("variables", "cores", "memory"),
    [
        ({}, cpu_count(), None),
        ({"CPUS_PER_TASK": "1", "CPUS_ON_NODE": "2", "MEM_PER_NODE": "700"}, 1, 700 << 20),
        ({"CPUS_ON_NODE": "9999", "MEM_PER_CPU": "2"}, cpu_count(), 2 * 9999 << 20),
        ({"CPUS_ON_NODE": "1", "MEM_PER_NODE": "0"}, 1, None),  # --mem=0 asks for the whole node
    ],
)
def test_a_slurm_allocation_bounds_a_local_run(monkeypatch, variables, cores, memory):
    for name in ("CPUS_PER_TASK", "CPUS_ON_NODE", "MEM_PER_NODE", "MEM_PER_CPU"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert (allocated_cores(), allocated_memory()) == (cores, memory)
    plan = LocalRunner(Compute(device="cpu")).memory
    assert plan.threads == cores and plan.process <= (memory or plan.process)


REPORT = """
import json, sys, numpy
from hyperswath.runtime.threads import limit_threads
limit_threads(1)
assert "torch" not in sys.modules
import numba, scipy.linalg, threadpoolctl
counts = [numba.get_num_threads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())]
if sys.argv[1:]:
    import torch
    counts.append(torch.get_num_threads())
print(json.dumps(counts))
"""


def test_libraries_are_capped_whether_they_load_before_or_after():
    command = [sys.executable, "-c", REPORT, *["torch"] * bool(find_spec("torch"))]
    counts = json.loads(subprocess.check_output(command, env={**os.environ, **thread_environment(2)}))
    assert len(counts) > 1 and set(counts) == {1}
