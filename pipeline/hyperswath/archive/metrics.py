"""The features that a map is made from: a year of monthly composites, reduced to metrics of each band."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
import zarr

from hyperswath.archive.archive import Archive
from hyperswath.archive.bands import WATER
from hyperswath.archive.composites import METRICS, Year, description
from hyperswath.archive.mosaics import finish, floor_of, open_composite
from hyperswath.archive.sources.base import Source
from hyperswath.runtime.runner import Runner
from hyperswath.store.result import Layer, ResultStore
from hyperswath.store.tiling import Window
from hyperswath_kernels.compositing import STATISTICS, mean_over, spread, top_months

RANKED_MONTHS = 4
"""How many of the greenest, and of the warmest, months are averaged."""


class _Metrics(NamedTuple):
    source: Source
    months: list[dict[str, zarr.Array]]
    metrics: Layer
    count: Layer


def _rankings(source: Source) -> dict[str, str]:
    """The band that ranks the months, by the name of the mean over the top ones."""
    names = [band.name for band in source.bands]
    first = "greenest" if names[0] == "ndvi" else "highest"
    return {first: names[0]} | ({"warmest": "bt4"} if "bt4" in names[1:] else {})


def metric_names(source: Source) -> list[str]:
    kinds = (*STATISTICS, *_rankings(source))
    return [f"{band.name}_{kind}" for band in source.bands for kind in kinds] + [WATER] * source.flags_water


def write_metrics(archive: Archive, year: Year, runner: Runner) -> None:
    source, names = archive.source, metric_names(archive.source)
    groups: list[Any] = [open_composite(archive.composite(month)) for month in year.months]
    months = [{name: group[name] for name in (*(b.name for b in source.bands), WATER)} for group in groups]
    with archive.work() as work:
        store = ResultStore(work / f"{METRICS}.zarr", archive.tiling, georeferenced=True)
        metrics = store.raster(METRICS, np.float32, fill=np.nan, leading=("band", len(names)))
        count = store.raster("count", np.uint8, fill=255, attrs={"long_name": "months with a clear view"})
        runner.map(METRICS, _reduce_tile, _Metrics(source, months, metrics, count), archive.tiling)
        attrs = description(year.granules) | {"months": year.months}
        finish(
            archive, METRICS, store, xr.Dataset(coords={"band": np.array(names, object)}, attrs=attrs), work
        )


def _reduce_tile(job: _Metrics, window: Window) -> None:
    source, floor = job.source, floor_of(job.source.dtype)

    def read(name: str) -> np.ndarray:
        return np.stack([np.ravel(month[name][window.slices]) for month in job.months])

    water, rankings = read(WATER), _rankings(source)
    ranking = {name: read(name) for name in rankings.values()}
    chosen = [top_months(values, floor, RANKED_MONTHS) for values in ranking.values()]
    out = np.empty((len(metric_names(source)), water.shape[1]), np.float32)
    kinds = len(STATISTICS) + len(chosen)
    for number, band in enumerate(source.bands):
        values, rows = ranking[band.name] if band.name in ranking else read(band.name), out[number * kinds :]
        spread(values, floor, band.scale, rows)
        for row, marks in enumerate(chosen, len(STATISTICS)):
            mean_over(values, marks, floor, band.scale, rows[row])
    if source.flags_water:
        mean_over(water, water > floor, floor, 1.0, out[-1])
    job.metrics.write(window, out.reshape(-1, *window.shape))
    job.count.write(window, (water > floor).sum(0, np.uint8).reshape(window.shape))
