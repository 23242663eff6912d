"""Outlines of a map's regions, traced a tile at a time and joined across tile borders."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes

from hyperswath.export.maps import Map
from hyperswath.store.tiling import Window


class Outlines(NamedTuple):
    """Valid polygons with x in columns and y in rows, and the map's value in each."""

    values: np.ndarray
    polygons: np.ndarray

    def take(self, which: np.ndarray) -> "Outlines":
        return Outlines(self.values[which], self.polygons[which])


def trace(source: Map, level: int) -> Iterator[Outlines]:
    """Yield, in batches, one polygon for each 4-connected region of equal value.

    Only regions that meet a border of the current row of tiles wait in memory. On a grid that spans 360
    degrees, the two sides of a segment come last, as one multipolygon.
    """
    rows, columns = source.grid.shape
    waiting: list[Outlines] = []
    seam: list[Outlines] = []

    def released(outlines: Outlines) -> Outlines:
        if not (source.grid.wraps and source.name == "segment"):
            return outlines
        left, _, right, _ = shapely.bounds(outlines.polygons).T
        on_seam = (left == 0) | (right == columns)
        seam.append(outlines.take(on_seam))
        return outlines.take(~on_seam)

    for window in source.tiling:
        outlines = _trace_window(source.read(window)[level], source.nodata, window)
        inner = np.array(
            [window.left or -1, window.top or -1, window.right % columns or -1, window.bottom % rows or -1]
        )
        cut = (shapely.bounds(outlines.polygons) == inner).any(axis=1)
        waiting.append(outlines.take(cut))
        yield released(outlines.take(~cut))
        if window.right == columns:
            united = _united(waiting)
            polygons, owners = shapely.get_parts(united.polygons, return_index=True)
            outlines = Outlines(united.values[owners], polygons)
            unfinished = shapely.bounds(polygons)[:, 3] == inner[3]
            waiting = [outlines.take(unfinished)]
            yield released(outlines.take(~unfinished))
    if seam:
        yield _united(seam)


def _trace_window(values: np.ndarray, nodata: int, window: Window) -> Outlines:
    present, table = values != nodata, None
    if np.abs([int(values.min()), int(values.max())]).max() >= 2**31:  # GDAL traces only int32
        table, values = np.unique(values, return_inverse=True)
    found, corners, ring_ends, polygon_ends = [], [np.empty((0, 2))], [0], [0]
    pending: list[tuple[float, float]] = []
    # Offset by a half and back, as rasterio warns of a transform that looks like none.
    place = Affine.translation(window.left + 0.5, window.top)
    for polygon, value in shapes(
        values.astype(np.int32), None if present.all() else present, transform=place
    ):
        for ring in polygon["coordinates"]:
            pending += ring
            ring_ends.append(ring_ends[-1] + len(ring))
        polygon_ends.append(len(ring_ends) - 1)
        found.append(value)
        if len(pending) > 1 << 12:
            corners.append(_as_array(pending))
            pending = []
    corners.append(_as_array(pending))
    offsets = np.array(ring_ends), np.array(polygon_ends)
    polygons = shapely.from_ragged_array(
        shapely.GeometryType.POLYGON, np.concatenate(corners) - (0.5, 0), offsets
    )
    codes = np.array(found, np.int64)
    return Outlines(codes if table is None else table[codes].astype(np.int64), polygons)


def _as_array(points: list[tuple[float, float]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(points), float, 2 * len(points)).reshape(-1, 2)


def _united(batches: list[Outlines]) -> Outlines:
    """Return one geometry for each value. Corners are whole numbers, so the union is exact."""
    values, polygons = (np.concatenate(column) for column in zip(*batches, strict=True))
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    united = np.empty(len(distinct), object)
    groups = np.split(polygons[order], starts[1:]) if len(values) else []
    united[:] = [
        group[0] if len(group) == 1 else shapely.disjoint_subset_union_all(group) for group in groups
    ]
    return Outlines(distinct, united)
