"""Submit a run to SLURM from a login node, and follow it to its end."""

import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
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
_VERDICT_SECONDS = 10
_HOPELESS = (
    r"PartitionTimeLimit|BadConstraints|DependencyNeverSatisfied|Invalid(Account|QOS)"
    r"|(QOS|Assoc)(Min\w+|Max\w+Per(Job|Node)(Limit)?)"
)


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
    job = sbatch(driver, "the driver's job")
    with suppress(RunError):  # a busy controller; `wait` looks again
        # PartitionConfig stands for a broken limit or for maintenance, until the scheduler's next pass.
        deadline = time.monotonic() + _VERDICT_SECONDS
        while (reason := _report(job)["Reason"]) == "PartitionConfig" and time.monotonic() < deadline:
            time.sleep(1)
        if not why_hopeless(reason) and reason.startswith("Partition"):
            print(f"The job waits because of {reason}. See: scontrol show job {job}", file=sys.stderr)
        _give_up_if_hopeless(job, reason)
    return Names(job)


def why_hopeless(reason: str) -> str:
    """Many sites accept a job that breaks one of their limits, and leave it waiting for ever."""
    if not re.fullmatch(_HOPELESS, reason):
        return ""
    return f"SLURM would never start it, because of {reason}. Ask for less, or for another queue."


def _give_up_if_hopeless(job: str, reason: str) -> None:
    if cause := why_hopeless(reason):
        call("scancel", job)
        raise InputError(f"The driver's job was withdrawn. {cause}")


def queued(name: str) -> dict[str, str]:
    """This user's waiting and running jobs of a name: each one's id, and why it waits."""
    listing = call("squeue", "--noheader", "--format=%i %r", f"--user={os.getuid()}", f"--name={name}")
    return {job: reason for job, _, reason in (line.partition(" ") for line in listing.splitlines())}


def cancel(name: str) -> None:
    call("scancel", f"--user={os.getuid()}", f"--name={name}")


def wait(run: Names) -> int:
    """Copy a run's log to standard error until its job ends, and return the command's exit status."""
    shown, report = 0, {"JobState": "", "Reason": ""}
    for pause in pauses():
        try:
            report = _report(run.job)
        except RunError as error:  # any other is a busy or restarting controller
            if "Invalid job id" in str(error):
                raise RunError(f"SLURM has forgotten job {run.job}. Its log says how it ended.") from None
        if run.log.exists():
            with run.log.open("rb") as log:
                log.seek(shown)
                shown += len(news := log.read())
            print(news.decode(errors="replace"), end="", file=sys.stderr, flush=True)
        if report["JobState"] in _ENDINGS:
            break
        _give_up_if_hopeless(run.job, report["Reason"])
        time.sleep(pause)
    state = report["JobState"]
    if state == "COMPLETED":
        return 0
    status, signal = map(int, report["ExitCode"].split(":"))
    cause = _ENDINGS[state] or (f"Signal {signal} killed it." if signal else f"Its exit status was {status}.")
    if state == "FAILED" and not run.log.exists():
        cause = f"It left no log, so its node probably cannot see {Path.cwd()}. Submit from a shared folder."
    print(f"Job {run.job} did not finish. {cause}", file=sys.stderr)
    return status if state == "FAILED" and status else 1


def _report(job: str) -> dict[str, str]:
    """A job's state, from the controller, since not every site has sacct."""
    fields = re.findall(r"\s(JobState|Reason|ExitCode)=(\S+)", call("scontrol", "show", "job", job))
    return dict(reversed(fields))  # the first of each: the user's own text comes later
