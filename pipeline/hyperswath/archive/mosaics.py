"""Fold a period's granules into its composite, a tile at a time."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
import zarr

from hyperswath.archive.archive import Archive, Granule
from hyperswath.archive.bands import FILL, WATER, missing_value
from hyperswath.archive.composites import description
from hyperswath.archive.granules import observations
from hyperswath.archive.periods import EPOCH
from hyperswath.archive.sources.base import Source
from hyperswath.errors import InputError
from hyperswath.runtime.runner import Runner
from hyperswath.store.locations import Location, is_remote, make_folder, sync, zarr_store
from hyperswath.store.publish import Claim
from hyperswath.store.result import Layer, ResultStore
from hyperswath.store.tiling import Window
from hyperswath_kernels.compositing import fold

_NO_DAY = np.iinfo(np.int32).min


class _Mosaic(NamedTuple):
    """`earlier` is the composite of the period's other days, if there is one, laid out as `layers`."""

    source: Source
    inputs: list[tuple[int, zarr.Array]]
    earlier: list[zarr.Array]
    layers: list[Layer]


def floor_of(dtype: np.dtype) -> np.generic:
    """What the kernels take a value to be missing at or below."""
    return dtype.type(-np.inf if dtype.kind == "f" else FILL)


def write_mosaics(archive: Archive, periods: dict[str, list[Granule]], runner: Runner) -> None:
    with archive.work() as work:
        stores = {
            name: ResultStore(work / f"{name}.zarr", archive.tiling, georeferenced=True) for name in periods
        }
        mosaics = [_plan(archive, name, periods[name], store) for name, store in stores.items()]
        items = [(number, window) for number in range(len(mosaics)) for window in archive.tiling]
        runner.map("composite", _fold_tile, mosaics, items)
        for name, store in stores.items():
            inputs = [granule.store for granule in periods[name] if granule.store]
            attrs = description(periods[name]) | {"inputs": inputs}
            finish(archive, name, store, xr.Dataset(attrs=attrs), work)


def finish(archive: Archive, name: str, store: ResultStore, frame: xr.Dataset, work: Location) -> None:
    """Put a drafted scene in the place of the composite `name`."""
    store.finish(frame.assign_coords(archive.grid.coords()))
    if not is_remote(work):
        sync(store.path)
    make_folder(work / name)
    Claim(archive.composite(name), work / name, archive.confirm).publish(store.path)


def open_composite(path: Location) -> zarr.Group:
    return zarr.open_group(zarr_store(path, read_only=True), mode="r")


def _plan(archive: Archive, name: str, granules: list[Granule], store: ResultStore) -> _Mosaic:
    layers = _create_layers(archive.source, store)
    days = {granule.store: granule.day for granule in granules if granule.store}
    earlier: list[Any] = []
    names = (*(band.name for band in archive.source.bands), WATER, "day", "count")
    if (archive.composite(name) / "zarr.json").exists():
        group = open_composite(archive.composite(name))
        folded: Any = group.attrs.get("inputs", [None])
        added = {store: day for store, day in days.items() if store not in folded}
        # A day that is counted already cannot be added to, and nothing can be taken out of a maximum.
        if all(store in days for store in folded) and {days[s] for s in folded}.isdisjoint(added.values()):
            days, earlier = added, [group[name] for name in names]
    inputs = []
    for granule, day in days.items():
        try:
            inputs.append(((day - EPOCH).days, observations(archive.days / granule)))
        except FileNotFoundError:
            raise InputError(
                f"{archive.days / granule} is gone. Restore it, or run hyperswath ingest --start {day}."
            ) from None
    return _Mosaic(archive.source, inputs, earlier, layers)


def _create_layers(source: Source, store: ResultStore) -> list[Layer]:
    """The bands, then water, day and count."""
    fill, whole = missing_value(source.dtype), source.dtype.kind == "i"
    marked = {"_FillValue": FILL} if whole else {}
    layers = []
    for band in source.bands:
        attrs = (
            {"scale_factor": band.scale, "units": band.units, "long_name": band.description} if whole else {}
        )
        layers.append(store.raster(band.name, source.dtype, fill=fill, attrs=marked | attrs))
    water = marked | {"flag_values": [0, 1], "flag_meanings": "land water"}
    day = {"_FillValue": _NO_DAY, "units": f"days since {EPOCH}", "long_name": "day of the chosen view"}
    return [
        *layers,
        store.raster(WATER, source.dtype, fill=fill, attrs=water),
        store.raster("day", np.int32, fill=_NO_DAY, attrs=day),
        store.raster("count", np.uint8, fill=255, attrs={"long_name": "days with a clear view"}),
    ]


def _fold_tile(mosaics: list[_Mosaic], item: tuple[int, Window]) -> None:
    mosaic, window = mosaics[item[0]], item[1]
    best = mosaic.source.blank(window)
    day, count = np.full(window.shape, _NO_DAY, np.int32), np.zeros(window.shape, np.uint8)
    for values, array in zip((*best, day, count), mosaic.earlier, strict=False):
        values[:] = array[window.slices]
    state = best.reshape(len(best), -1), day.ravel(), count.ravel(), np.full(day.size, _NO_DAY, np.int32)
    for today, array in mosaic.inputs:
        seen = np.ascontiguousarray(array[:, *window.slices]).reshape(len(best), -1)
        fold(*state, seen, np.int32(today), floor_of(best.dtype))
    for values, layer in zip((*best, day, count), mosaic.layers, strict=True):
        layer.write(window, values)
