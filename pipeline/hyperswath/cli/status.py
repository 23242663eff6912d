"""`hyperswath status`."""

import click

from hyperswath.cli.project_options import project_argument


@click.command("status")
@project_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every gap and failure.")
def command(project: str, as_json: bool) -> int:
    """Show what a project's archive holds. Exits with 1 when stale."""
    from hyperswath.archive.status import status

    found = status(project)
    click.echo(found.model_dump_json(indent=1, exclude={"last_run": {"key"}}) if as_json else str(found))
    return 1 if found.stale else 0
