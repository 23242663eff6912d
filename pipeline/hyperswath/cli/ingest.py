"""`hyperswath ingest`."""

from datetime import date, datetime
from typing import Any

import click

from hyperswath.cli.project_options import project_argument, worker_options


def _day(context: click.Context, parameter: click.Parameter, value: datetime | None) -> date | None:
    return value.date() if value else None


_DAY: dict[str, Any] = {"type": click.DateTime(["%Y-%m-%d"]), "callback": _day, "metavar": "YYYY-MM-DD"}


@click.command("ingest")
@project_argument
@click.option("--start", **_DAY, help="The first day, in place of the project's.")
@click.option("--end", **_DAY, help="The last day, in place of the project's.")
@click.option("--dry-run", is_flag=True, help="List the files that would be read, and write nothing.")
@worker_options
def command(project: str, **options: Any) -> None:
    """Read a project's new source files into its archive."""
    from hyperswath.archive.commands import ingest

    ingest(project, say=click.echo, **options)
