"""What the commands that take a project file share."""

import click

from hyperswath.cli.options import group

project_argument = click.argument("project", metavar="PROJECT.toml")

worker_options = group(
    click.option("--workers", type=int, metavar="N", help="Local threads. By default, one a core."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
    click.option("--quiet", is_flag=True, help="Show no progress."),
)
