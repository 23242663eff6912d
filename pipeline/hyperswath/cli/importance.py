"""`hyperswath importance`."""

import json
from typing import Any

import click

from hyperswath.cli.label_options import label_options
from hyperswath.cli.options import compute_options, read_options, scenes_argument


@click.command("importance")
@scenes_argument
@click.option("--model", required=True, metavar="MODEL", help="A model from `hyperswath train`.")
@click.option("--labels", metavar="LABELS", help="Measure error against these, not the model's own answer.")
@label_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@read_options
@compute_options
def command(scenes: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Rank the bands by how much a model relies on them."""
    from hyperswath.api.importance import importance

    found = importance(scenes, **options)
    table = found.to_dataframe().sort_values("delta_error", ascending=False, kind="stable").reset_index()
    if as_json:
        click.echo(json.dumps({**found.attrs, "bands": json.loads(table.to_json(orient="records"))}))
    else:
        click.echo("\n".join([*found.attrs["summary"], table.to_string(index=False, float_format="%.4f")]))
