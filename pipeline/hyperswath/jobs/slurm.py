"""Submit a run to SLURM from a login node, and follow it to its end."""

import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from hyperswath.errors import InputError, RunError
from hyperswath.jobs.batch import Batch, Names, driver_job, worker_job
from hyperswath.jobs.programs import call, pauses
from hyperswath.jobs.settings import Cluster

_RESUME = "Submit the same command again to resume."
_ENDINGS = {
    "COMPLETED": "",
    "FAILED": "",
    "CANCELLED": f"It was cancelled. {_RESUME}",
    "TIMEOUT": f"It reached its wall time, which --driver-walltime sets. {_RESUME}",
    "DEADLINE": f"It reached its deadline. {_RESUME}",
    "OUT_OF_MEMORY": f"It ran out of memory, which --driver-memory sets. {_RESUME}",
    "PREEMPTED": f"It was preempted. {_RESUME}",
    "NODE_FAIL": f"Its node failed. {_RESUME}",
    "BOOT_FAIL": f"Its node did not start. {_RESUME}",
}


def sbatch(batch: Batch, what: str, *more: str) -> str:
    """Submit a job, and return its id."""
    try:
        return call(*batch.command, *more, stdin=batch.script).strip().partition(";")[0]
    except RunError as error:
        raise RunError(f"SLURM refused {what}: {error}") from None


def submit(cluster: Cluster, arguments: Sequence[str], *, with_workers: bool) -> Names:
    """Queue the driver of a run, unless SLURM could never start it or its workers."""
    if not os.access(Path.cwd(), os.W_OK):
        raise InputError(
            f"The job's log goes to {Path.cwd()}, which is read-only. Submit from another folder."
        )
    driver = driver_job(cluster, arguments, with_workers=with_workers)
    if with_workers:
        sbatch(worker_job(cluster, Names("0"), "", ""), "the workers' job", "--test-only")
    # Some sites queue a job that passes a limit of its partition, and leave it there for ever.
    sbatch(driver, "the driver's job", "--test-only")
    return Names(sbatch(driver, "the driver's job"))


def queued(name: str) -> set[str]:
    """The ids of this user's waiting and running jobs of a name."""
    return set(call("squeue", "--noheader", "--format=%i", f"--user={os.getuid()}", f"--name={name}").split())


def cancel(name: str) -> None:
    call("scancel", f"--user={os.getuid()}", f"--name={name}")


def wait(run: Names) -> int:
    """Copy a run's log to standard error until its job ends, and return the command's exit status."""
    shown = 0
    for pause in pauses():
        ending = _ending(run.job)
        if run.log.exists():
            with run.log.open("rb") as log:
                log.seek(shown)
                shown += len(news := log.read())
            print(news.decode(errors="replace"), end="", file=sys.stderr, flush=True)
        if ending:
            break
        time.sleep(pause)
    assert ending
    state, status, signal = ending
    if state == "COMPLETED":
        return 0
    cause = _ENDINGS[state] or (f"Signal {signal} killed it." if signal else f"Its exit status was {status}.")
    if state == "FAILED" and not run.log.exists():
        cause = f"It left no log, so its node probably cannot see {Path.cwd()}. Submit from a shared folder."
    print(f"Job {run.job} did not finish. {cause}", file=sys.stderr)
    return status if state == "FAILED" and status else 1


def _ending(job: str) -> tuple[str, int, int] | None:
    """The state, exit status and signal of a job that has ended. Not every site has sacct."""
    try:
        report = call("scontrol", "show", "job", job)
    except RunError as error:
        if "Invalid job id" in str(error):
            raise RunError(f"SLURM has forgotten job {job}. Its log says how it ended.") from None
        return None  # a busy or restarting controller
    found = re.search(r"JobState=(\w+).*? ExitCode=(\d+):(\d+)", report, re.DOTALL)
    return (found[1], int(found[2]), int(found[3])) if found and found[1] in _ENDINGS else None
