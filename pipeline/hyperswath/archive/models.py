"""The model behind a map. It is kept from run to run, and so is the code of each class."""

import hashlib
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import fsspec

from hyperswath.archive.archive import Archive
from hyperswath.archive.composites import METRICS, Year
from hyperswath.archive.manifest import Latest, Trained, digest
from hyperswath.archive.project import Project
from hyperswath.archive.settings import MapTable
from hyperswath.errors import InputError
from hyperswath.runtime.options import ComputeOptions
from hyperswath.store.locations import is_remote, make_folder, names_in, remove_tree

if TYPE_CHECKING:
    from hyperswath.classification.model import Classes, Model

_OURS = re.compile(r"\.?[0-9a-f]{16}\.(model|zarr)(\.hyperswath-(partial|lock))?")
_SIDECARS = {".shp": (".dbf", ".prj"), ".img": (".hdr",)}


def content_key(project: Project, key: str, text: str | None) -> str | None:
    """A digest of the file or store that a setting names, which copying or touching it does not change."""
    if text is None:
        return None
    place = project.place(text)
    if not place.exists():
        raise InputError(f"{key} is {place}, which does not exist. Correct it in {project.file}.")
    files, path = (place.fs, place.path) if is_remote(place) else (fsspec.filesystem("file"), str(place))
    beside = [path.removesuffix(place.suffix) + suffix for suffix in _SIDECARS.get(place.suffix.lower(), ())]
    hashes = []
    for name in [*files.find(path), *filter(files.exists, beside)]:
        with files.open(name, "rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


def recipe_of(project: Project, table: MapTable, seed: int) -> str:
    """A key for what the project asks a model to be."""
    given = content_key(project, "map.labels", table.labels), content_key(project, "map.model", table.model)
    return digest(given, table.label_field, table.method, table.clusters, None if table.model else seed)


def choose_model(
    recipe: str, table: MapTable, year: Year, latest: Latest | None, retrain: bool
) -> Trained | None:
    """The published model, or a new one if the recipe has changed or the year has filled out since.

    None stands for the project's own model. Only a publication adopts a model, so that one trained on a
    rejected year is never used for another.
    """
    if table.model:
        if retrain:
            raise InputError("--retrain needs map.labels or map.clusters, and this project has map.model.")
        return None
    before = latest.model if latest and latest.model and latest.model.recipe == recipe else None
    # Another sensor is taken on only when that is asked for.
    outgrown = before and before.months < len(year.months) and {*before.sensors} >= {*year.sensors}
    if before and not (outgrown or retrain):
        return before
    key = digest(recipe, year.key)
    clusters = before.clusters if before else f"{key}.zarr" if table.clusters else None
    return Trained(
        name=f"{key}.model", recipe=recipe, months=len(year.months), sensors=year.sensors, clusters=clusters
    )


def obtain_model(
    archive: Archive, table: MapTable, trained: Trained | None, year: Year, options: ComputeOptions
) -> "Model":
    """Load the model, after training it if it is new. Clusters are found once, and then serve as labels."""
    from hyperswath.classification.model import load_model

    project, folder, scene = archive.project, archive.folder / "models", archive.composite(METRICS)
    path = folder / trained.name if trained else project.place(str(table.model))
    if trained and not path.exists():
        from hyperswath.api.train import train

        key = digest(trained.recipe, year.key)
        labels = folder / trained.clusters if trained.clusters else project.place(str(table.labels))
        if trained.name != f"{key}.model":
            raise InputError(f"The published model, {path}, is gone. Restore it, or pass --retrain.")
        make_folder(folder)
        if trained.clusters and not (labels / "zarr.json").exists():
            from hyperswath.api.cluster import cluster

            cluster(scene, labels, clusters=table.clusters, **options)
        train(scene, path, labels=str(labels), label_field=table.label_field, method=table.method, **options)
    model = load_model(path)
    foreign = sorted({*year.sensors} - {*model.sensors})
    if foreign and model.sensors and not table.any_sensor:
        remedy = "Pass --retrain to train on these data" if trained else "Train a model on these data"
        raise InputError(
            f"The model was trained on {' and '.join(model.sensors)}, and the last twelve months hold "
            f"{' and '.join(foreign)}. {remedy}, or set map.any_sensor = true to use it regardless."
        )
    return model


def with_published_codes(classes: "Classes", published: dict[str, int]) -> "Classes":
    """Give each class the code that it was published with, and each new class a code never used."""
    import numpy as np

    codes, taken = [], {*published.values(), classes.nodata}
    pairs = list(zip(classes.codes, classes.names, strict=True))
    new = [own for own, name in pairs if name not in published]
    for own, name in pairs:
        code = published.get(name, own if own not in taken else max([*taken, *new]) + 1)
        codes.append(code)
        taken.add(code)
    nodata = max(taken) + 1 if classes.nodata in codes else classes.nodata
    dtype = np.result_type(classes.dtype, *map(np.min_scalar_type, [*codes, nodata]))
    return classes._replace(codes=codes, dtype=dtype.name, nodata=nodata)


def keeping_codes(model: "Model", published: dict[str, int]) -> "Model":
    return replace(model, classes=with_published_codes(model.classes, published))


def prune_models(archive: Archive, *wanted: Trained | None) -> None:
    """Delete the models and clusters that we made or began, but for the wanted ones."""
    folder = archive.folder / "models"
    kept = {name for trained in wanted if trained for name in (trained.name, trained.clusters)}
    for name in names_in(folder):
        if _OURS.fullmatch(name) and name not in kept:
            remove_tree(folder / name)
            (folder / name).unlink(missing_ok=True)
