"""`hyperswath demo`."""

from pathlib import Path
from typing import Any

import click

from hyperswath.cli.options import compute_options, print_summary


@click.command("demo")
@click.option(
    "-o", "--output", default="hyperswath-demo", show_default=True, metavar="DIR", help="The folder to fill."
)
@compute_options
def command(output: str, **options: Any) -> None:
    """Segment and classify the Indian Pines scene, and draw the result."""
    from hyperswath.api.demo import PICTURE, demo

    print_summary(demo(Path(output).expanduser(), **options), Path(output, PICTURE))
