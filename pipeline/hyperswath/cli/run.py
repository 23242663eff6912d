"""`hyperswath run`."""

from typing import Any

import click

from hyperswath.cli.options import compute_options
from hyperswath.cli.project_options import project_argument


@click.command("run")
@project_argument
@click.option("--no-ingest", is_flag=True, help="Use what the archive holds, and never touch the source.")
@click.option("--retrain", is_flag=True, help="Train the model again, on the last twelve months.")
@click.option("--force", is_flag=True, help="Publish even if the gate objects.")
@compute_options
def command(project: str, no_ingest: bool, **options: Any) -> None:
    """Ingest, composite, map, assess and publish a project."""
    from hyperswath.archive.commands import run

    run(project, ingest=not no_ingest, say=click.echo, **options)


# A publication is never overwritten.
command.params = [parameter for parameter in command.params if parameter.name != "overwrite"]
