"""`hyperswath convert`."""

from typing import Any

import click

from hyperswath.cli.options import (
    compute_options,
    output_option,
    print_summary,
    read_options,
    scenes_argument,
)


@click.command("convert")
@scenes_argument
@output_option("The store to write, ending in .zarr.")
@read_options
@compute_options
def command(scenes: tuple[str, ...], output: str, **options: Any) -> None:
    """Store a scene as Zarr, with its band names, wavelengths and georeference."""
    from hyperswath.api.scenes import convert

    print_summary(convert(scenes, output, **options).attrs["summary"], output)
