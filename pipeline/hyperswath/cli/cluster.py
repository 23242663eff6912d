"""`hyperswath cluster`."""

from typing import Any

import click

from hyperswath.cli.options import (
    compute_options,
    output_option,
    print_summary,
    read_options,
    scenes_argument,
)


@click.command("cluster")
@scenes_argument
@output_option()
@click.option("--clusters", type=int, metavar="K", help="How many. By default, as many as stand apart.")
@click.option("--method", metavar="NAME", default="density-peaks", show_default=True, help="Or cpidm.")
@click.option("--decision-graph", metavar="PNG", help="Also draw the peaks and the cost of joining them.")
@read_options
@compute_options
def command(scenes: tuple[str, ...], output: str, **options: Any) -> None:
    """Map a scene's kinds of cover without labels."""
    from hyperswath.api.cluster import cluster

    print_summary(cluster(scenes, output, **options).attrs["summary"], output)
