"""`hyperswath info`."""

import json
from typing import Any

import click

from hyperswath.cli.options import read_options, scenes_argument


@click.command("info")
@scenes_argument
@read_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(scenes: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Describe a scene: its size, bands, missing data and georeference."""
    from hyperswath.api.scenes import info
    from hyperswath.scene.description import as_lines

    facts = info(scenes, **options)
    click.echo(json.dumps(facts, indent=2) if as_json else "\n".join(as_lines(facts)))
