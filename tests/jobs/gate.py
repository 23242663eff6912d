"""Loaded by workers through Dask's preload setting, to hold a run in the middle until a test lets it go."""

import itertools
import os
import time
from pathlib import Path

from hyperswath.runtime import run

FREE_TASKS = 2


def dask_setup(worker):
    record, done = run._run_and_record, itertools.count()

    def gated(stage, index):
        if next(done) >= FREE_TASKS:
            Path(f"held-{os.environ['SLURM_JOB_ID']}").write_text(str(os.getpid()))
            while not Path("open").exists():
                time.sleep(0.05)
        record(stage, index)

    run._run_and_record = gated
