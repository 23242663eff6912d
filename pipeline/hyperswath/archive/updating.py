"""From the metrics to a published map, unless it is up to date or the gate objects."""

from typing import TYPE_CHECKING, NamedTuple

from hyperswath.archive.archive import Archive
from hyperswath.archive.composites import METRICS, Year, trailing_year
from hyperswath.archive.manifest import Latest, Trained, digest
from hyperswath.archive.models import choose_model, content_key, keeping_codes, obtain_model, prune_models
from hyperswath.archive.pruning import prune_publications
from hyperswath.archive.settings import MapTable
from hyperswath.runtime.options import ComputeOptions
from hyperswath.store.locations import remove_tree

if TYPE_CHECKING:
    import xarray as xr

CANDIDATE = "candidate.zarr"
"""The newest map, in the archive. It stays there for inspection if the gate rejects it."""


class Outcome(NamedTuple):
    """`key` stands for all that the verdict depends on. `lines` describe a map that was made just now."""

    published: bool
    message: str
    key: str
    lines: list[str]


def update_map(
    archive: Archive, table: MapTable, recipe: str, options: ComputeOptions, *, retrain: bool, force: bool
) -> Outcome:
    project, year, latest, last = (
        archive.project,
        trailing_year(archive),
        archive.latest(),
        archive.manifest.last_run,
    )
    gate, trained = project.settings.gate, choose_model(recipe, table, year, latest, retrain)
    key = digest(archive.manifest.layout, year.key, recipe, trained and trained.name)
    lines, objections = [], []
    if not (latest and latest.key == key and (project.maps / latest.item).exists()):
        reference = content_key(project, "gate.reference", gate.reference)
        trial = digest(key, gate.model_dump(), reference, latest and latest.key)
        if last and last.outcome == "rejected" and last.key == trial and not force:
            return Outcome(False, last.message, trial, [])

        from hyperswath.archive.gate import measure
        from hyperswath.archive.publication import publish_map

        result = _classify(archive, table, trained, year, latest, options)
        measures = measure(archive, result, latest, options)
        objections = measures.objections(gate)
        figures = {"Coverage": measures.coverage, "change": measures.change, "accuracy": measures.accuracy}
        lines = [
            f"Mapped {len(year.months)} of the 12 months to {year.last}.",
            ", ".join(f"{name} {value:.1%}" for name, value in figures.items() if value is not None) + ".",
        ]
        if objections and not force:
            _tidy(archive, latest, trained)
            kept = f"{latest.publication} stays the latest" if latest else "Nothing is published"
            message = (
                f"The gate rejected the new map: {'; '.join(objections)}. {kept}. Look at "
                f"{archive.folder / CANDIDATE}, and pass --force to publish it regardless."
            )
            return Outcome(False, message, trial, lines)
        threads = options.get("workers")
        latest = publish_map(
            archive, result, year, measures, key=key, model=trained, overruled=objections, threads=threads
        )
    _tidy(archive, latest)
    remove_tree(archive.folder / CANDIDATE)
    return Outcome(True, f"The latest map is {project.maps / latest.map}", key, lines)


def _classify(
    archive: Archive,
    table: MapTable,
    trained: Trained | None,
    year: Year,
    latest: Latest | None,
    options: ComputeOptions,
) -> "xr.Dataset":
    from hyperswath.api.classify import classify
    from hyperswath.archive.water import with_water

    published = latest.codes if latest else {}
    model = keeping_codes(obtain_model(archive, table, trained, year, options), published)
    scene, output = archive.composite(METRICS), archive.folder / CANDIDATE
    result = classify(scene, output, model=model, any_sensor=table.any_sensor, **options)
    if table.clusters:
        # How well a model repeats the clusters says nothing about the ground.
        result = result.drop_vars("confidence").rename(label="cluster")
        for attrs in (result.attrs, result["cluster"].attrs):
            attrs.pop("training", None)
            attrs.pop("cross_validated_accuracy", None)
        return result
    return with_water(archive, result, model, published)


def _tidy(archive: Archive, latest: Latest | None, rejected: Trained | None = None) -> None:
    prune_publications(archive, latest)
    prune_models(archive, latest.model if latest else None, rejected)
