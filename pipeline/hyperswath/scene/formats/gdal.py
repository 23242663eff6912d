"""GeoTIFF, VRT and every other raster that GDAL reads."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning

from hyperswath.errors import InputError
from hyperswath.scene.formats import envi
from hyperswath.scene.grid import ControlPoint, Grid
from hyperswath.scene.layers import (
    Band,
    Encoding,
    Layer,
    Reader,
    Source,
    auxiliary,
    check_layout,
    nanometres,
)
from hyperswath.scene.legend import legend_of_raster
from hyperswath.store.tiling import Window

CACHE_BYTES = 64 << 20
"""GDAL's block cache would otherwise grow to a twentieth of the machine's memory."""
_MOST_KEPT_OPEN = 256
_kept_open: WeakSet[Any] = WeakSet()
_opening = threading.Lock()


def open_raster(path: str | Path, mode: str = "r", **profile: Any) -> Any:
    """Open a raster with rasterio, with GDAL's cache bounded unless the user has set GDAL_CACHEMAX."""
    with _opening, warnings.catch_warnings():  # catch_warnings is not thread-safe
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        if "GDAL_CACHEMAX" not in os.environ and get_gdal_config("GDAL_CACHEMAX") > CACHE_BYTES:
            set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
        return rasterio.open(Path(path).absolute(), mode, **profile)


def grid_of_raster(raster: Any) -> Grid:
    """Return an open raster's grid. GDAL reports the identity for a file that has no transform."""
    if not raster.transform.is_identity and not raster.transform.is_degenerate:
        return Grid(raster.shape, raster.crs.to_wkt() if raster.crs else None, raster.transform)
    points, crs = raster.gcps
    gcps = tuple(ControlPoint(point.row, point.col, point.x, point.y, point.z or 0.0) for point in points)
    return Grid(raster.shape, crs.to_wkt() if crs else None, gcps=gcps)


class RasterReader(Reader):
    """Reads bands of one type, or their masks. It pools GDAL handles, as each serves one thread."""

    def __init__(self, name: str, raster: Any, index: int, *, masks: bool = False) -> None:
        self.name, self.path, self.masks = name, raster.name, masks
        self.paths = tuple(map(Path, raster.files))
        self.dtype = np.dtype("uint8" if masks else raster.dtypes[index])
        self.block = raster.block_shapes[index]
        self.compressed = raster.driver != "GTiff" or raster.compression is not None
        self._idle: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": []}

    def read(self, indices: Sequence[int], window: Window) -> np.ndarray:
        numbers = [index + 1 for index in indices]
        ranges = (window.top, window.bottom), (window.left, window.right)
        with self._handle() as raster:
            return (raster.read_masks if self.masks else raster.read)(numbers, window=ranges)

    @contextmanager
    def _handle(self) -> Iterator[Any]:
        try:
            raster = self._idle.pop()
        except IndexError:
            raster = open_raster(self.path)
        with rasterio.Env():  # sends GDAL's messages to logging, not to the terminal
            yield raster
        if raster in _kept_open or len(_kept_open) < _MOST_KEPT_OPEN:
            _kept_open.add(raster)
            self._idle.append(raster)
        else:
            raster.close()


def open_file(path: Path, variable: str | None) -> Source:
    """Describe a raster's bands, with their no-data values, masks, scales and wavelengths."""
    if variable:
        raise InputError(f'{path} has bands, not variables such as "{variable}". Choose them with --bands.')
    with open_raster(envi.data_file(path) if path.suffix.lower() == ".hdr" else path) as raster:
        check_layout(
            str(path),
            raster.count,
            np.dtype(raster.dtypes[0].replace("_int16", "") if raster.count else "u1"),
        )
        layers = _layers(str(path), raster)
        if raster.driver == "ENVI":
            layers = envi.with_header(str(path), raster, layers)
        declared = any(layer.encoding.nodata or layer.mask for layer in layers)
        return Source(
            str(path), grid_of_raster(raster), tuple(layers), declared, (), legend_of_raster(raster)
        )


def _layers(name: str, raster: Any) -> list[Layer]:
    # rasterio builds each of these lists anew whenever it is asked for.
    dtypes, colors, flags, descriptions = (
        raster.dtypes,
        raster.colorinterp,
        raster.mask_flag_enums,
        raster.descriptions,
    )
    scales, offsets, nodata = raster.scales, raster.offsets, raster.nodatavals
    readers = {dtype: RasterReader(name, raster, dtypes.index(dtype)) for dtype in set(dtypes)}
    masks = RasterReader(name, raster, 0, masks=True)
    wavelengths = _wavelengths(raster)
    alpha = _alpha(raster, colors, descriptions)
    layers = []
    for index in range(raster.count):
        if index == alpha:
            continue
        mask = None
        if MaskFlags.alpha not in flags[index] and not {MaskFlags.all_valid, MaskFlags.nodata} & set(
            flags[index]
        ):
            mask = Layer(Band("mask"), masks, 0 if MaskFlags.per_dataset in flags[index] else index)
        elif alpha is not None:
            mask = Layer(Band("alpha"), readers[dtypes[alpha]], alpha)
        band = Band(descriptions[index] or f"band_{index + 1}", wavelengths[index])
        encoding = Encoding(scales[index], offsets[index], _declared(nodata[index]))
        layers.append(Layer(band, readers[dtypes[index]], index, encoding, mask, auxiliary(band.name)))
    return layers


def _declared(nodata: float | None) -> tuple[float, ...]:
    return () if nodata is None else (np.nan if np.isnan(nodata) else nodata,)


def _alpha(raster: Any, colors: Sequence[ColorInterp], descriptions: Sequence[str | None]) -> int | None:
    """Find the band that is transparency.

    GDAL tags the fourth of four byte bands as alpha unless told otherwise, so near infrared is often tagged
    so. A real alpha band is mostly clear or opaque.
    """
    if ColorInterp.alpha not in colors or raster.count == 1:
        return None
    index = colors.index(ColorInterp.alpha)
    if (raster.count, index, raster.dtypes[index]) != (4, 3, "uint8") or "alpha" in str(
        descriptions[3]
    ).lower():
        return index
    rows = np.unique(np.linspace(0, raster.height - 1, 9).astype(int))
    sample = np.concatenate([raster.read(4, window=((row, row + 1), (0, raster.width))) for row in rows])
    sample = sample[sample > 0]
    return index if sample.size == 0 or np.mean(sample == 255) >= 0.5 else None


def _wavelengths(raster: Any) -> list[float | None]:
    values, units = [], ""
    for number in raster.indexes:
        tags = {key.lower(): text for key, text in raster.tags(number).items()}
        if "wavelength" not in tags and (um := raster.tags(number, "IMAGERY").get("CENTRAL_WAVELENGTH_UM")):
            tags = {"wavelength": um, "wavelength_units": "um"}
        units = tags.get("wavelength_units", units)
        try:
            values.append(float(tags.get("wavelength", "nan")))
        except ValueError:
            values.append(np.nan)
    return nanometres(values, units)
