"""Text that has the system's own scheduler start `run` once a day."""

import re
import shlex
import sys
from datetime import time
from typing import Any

from hyperswath.archive.project import Project, ProjectFile, load_project
from hyperswath.errors import InputError
from hyperswath.jobs.settings import mebibytes
from hyperswath.store.locations import is_remote

SCHEDULERS = ("cron", "scrontab", "systemd", "kubernetes")


def schedule(
    project: ProjectFile, scheduler: str, *, at: time = time(6), submit: bool = False, path: str | None = None
) -> str:
    """`path` is where the scheduled job finds the project file. `submit` hands each run to SLURM."""
    loaded = load_project(project)
    if scheduler not in SCHEDULERS:
        raise InputError(f"The scheduler is {scheduler!r}. Pass one of {', '.join(SCHEDULERS)}.")
    if scheduler == "kubernetes":
        if submit:
            raise InputError("--submit hands a run to SLURM, so it cannot go with kubernetes.")
        return _cron_job(loaded, at, path)
    python = loaded.settings.cluster.python or sys.executable
    words = [python, "-m", "hyperswath", *["submit", "slurm", "--wait", "--"] * submit]
    words += ["run", path or str(loaded.file), "--quiet"]
    if re.search(r"[\x00-\x1f\\]", "".join(words)):
        raise InputError(
            f"{words[-2]!r} has a backslash or control character, which timers misread. Rename it."
        )
    if scheduler == "systemd":
        return _systemd(_name(loaded), words, at)
    if scheduler == "scrontab":
        return _scrontab(loaded, words, at)
    # cron takes a bare % for a line break even between quotes, and some leave the backslash to the shell.
    command = " ".join("\\%".join(map(shlex.quote, word.split("%"))) for word in words)
    return f"{_daily(at)} {command}\n"


def _daily(at: time) -> str:
    return f"{at.minute} {at.hour} * * *"


def _name(project: Project) -> str:
    return "-".join(["hyperswath", *re.findall("[a-z0-9]+", project.file.stem.lower())])[:52].rstrip("-")


def _scrontab(project: Project, words: list[str], at: time) -> str:
    cluster = project.settings.cluster
    options = {
        "job-name": _name(project),
        "cpus-per-task": cluster.cores,
        "mem": f"{mebibytes(cluster.memory)}M",
        "time": cluster.walltime,
        "partition": cluster.queue,
        "account": cluster.account,
    }
    lines = [f"#SCRON --{name}={value}" for name, value in options.items() if value]
    command = " && ".join([*cluster.setup, shlex.join(words)])
    return "\n".join([*lines, f"{_daily(at)} {command}", ""])


def _systemd(name: str, words: list[str], at: time) -> str:
    def quoted(word: str) -> str:
        escaped = word.replace("%", "%%").replace("$", "$$").replace('"', '\\"')
        return escaped if shlex.quote(word) == word else f'"{escaped}"'

    return f"""\
# ~/.config/systemd/user/{name}.service
[Unit]
Description=Update the map of {name}

[Service]
Type=oneshot
ExecStart={" ".join(map(quoted, words))}

# ~/.config/systemd/user/{name}.timer
[Unit]
Description=Run {name} every day

[Timer]
OnCalendar=*-*-* {at:%H:%M}:00
Persistent=true

[Install]
WantedBy=timers.target
"""


def _cron_job(project: Project, at: time, path: str | None) -> str:
    from hyperswath.jobs.pods import metadata, mount_paths, pod_spec, to_yaml

    cluster, file = project.settings.cluster, path or str(project.file)
    pod = pod_spec(cluster, ["hyperswath", "run", file, "--quiet"])
    mounted = any(file.startswith(f"{folder.rstrip('/')}/") for folder in mount_paths(cluster))
    if not (path or mounted or is_remote(project.file)):
        raise InputError(
            f"A pod cannot see {file}, which is on none of cluster.volumes. Copy it to one or to S3, and "
            "say where with --path."
        )
    job: dict[str, Any] = {"backoffLimit": 0, "template": {"spec": pod}}
    return to_yaml(
        {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            "metadata": metadata(cluster, _name(project)),
            "spec": {"schedule": _daily(at), "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job}},
        }
    )
