"""GeoTIFF, VRT and every other raster that GDAL reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from hyperswath.errors import InputError
from hyperswath.scene.formats import envi
from hyperswath.scene.formats.rasters import RasterReader, grid_of_raster, open_raster
from hyperswath.scene.layers import Band, Encoding, Layer, Source, auxiliary, check_layout, named_bands
from hyperswath.scene.legend import legend_of_raster
from hyperswath.store.locations import Location

_DERIVED_MASKS = {MaskFlags.all_valid, MaskFlags.nodata, MaskFlags.alpha}
"""Masks that GDAL computes from values, which are read anyway."""


def open_file(path: Location, variable: str | None) -> Source:
    """Describe a raster's bands, with their no-data values, masks, scales and wavelengths."""
    if variable:
        raise InputError(f'{path} has bands, not variables such as "{variable}". Choose them with --bands.')
    data = envi.data_file(path) if path.suffix.lower() == ".hdr" else path
    with open_raster(data) as raster:
        for dtype in set(raster.dtypes) or {"uint8"}:
            check_layout(str(path), raster.count, np.dtype(dtype.removesuffix("_int16")))
        if raster.driver == "ENVI":
            header = envi.Header.of(raster)
            layers = header.mapped(str(path), raster, _layers(data, raster, header.bands(raster.count)))
            legend = header.legend()
        else:
            layers, legend = _layers(data, raster, _bands(raster)), legend_of_raster(raster, data)
        declared = any(layer.encoding.nodata or layer.mask for layer in layers)
        return Source(str(path), grid_of_raster(raster), tuple(layers), declared, legend=legend)


def _layers(path: Location, raster: Any, bands: list[Band]) -> list[Layer]:
    # rasterio builds each of these lists anew whenever it is asked for.
    dtypes, flags = raster.dtypes, raster.mask_flag_enums
    scales, offsets, nodata = raster.scales, raster.offsets, raster.nodatavals
    readers = {dtype: RasterReader(path, raster, dtypes.index(dtype)) for dtype in set(dtypes)}
    masks = RasterReader(path, raster, masks=True)
    alpha = _alpha(raster, raster.colorinterp)
    layers = []
    for index, band in enumerate(bands):
        if index == alpha:
            continue
        mask = None
        if _DERIVED_MASKS.isdisjoint(flags[index]):
            mask = Layer(Band("mask"), masks, 0 if MaskFlags.per_dataset in flags[index] else index)
        elif alpha is not None:
            mask = Layer(Band("alpha"), readers[dtypes[alpha]], alpha)
        encoding = Encoding(scales[index], offsets[index], _declared(nodata[index]))
        layers.append(Layer(band, readers[dtypes[index]], index, encoding, mask, auxiliary(band.name)))
    return layers


def _declared(nodata: float | None) -> tuple[float, ...]:
    """Use the one NaN object, so that bands that declare NaN have equal encodings."""
    return () if nodata is None else (np.nan if np.isnan(nodata) else nodata,)


def _alpha(raster: Any, colors: Sequence[ColorInterp]) -> int | None:
    """Find the band that is transparency.

    GDAL tags the fourth of four byte bands as alpha unless told otherwise, so near infrared is often tagged
    so. A real alpha band is mostly clear or opaque.
    """
    if ColorInterp.alpha not in colors or raster.count == 1:
        return None
    index = colors.index(ColorInterp.alpha)
    if (raster.count, index, raster.dtypes[index]) != (4, 3, "uint8"):
        return index
    rows = np.unique(np.linspace(0, raster.height - 1, 9).astype(int))
    sample = np.concatenate([raster.read(4, window=((row, row + 1), (0, raster.width))) for row in rows])
    sample = sample[sample > 0]
    return index if sample.size == 0 or np.mean(sample == 255) >= 0.5 else None


def _bands(raster: Any) -> list[Band]:
    values, units = [], ""
    for number in raster.indexes:
        tags = {key.lower(): text for key, text in raster.tags(number).items()}
        if "wavelength" not in tags and (um := raster.tags(number, "IMAGERY").get("CENTRAL_WAVELENGTH_UM")):
            tags = {"wavelength": um, "wavelength_units": "um"}
        units = tags.get("wavelength_units", units)
        values.append(tags.get("wavelength", ""))
    return named_bands(raster.descriptions, values, units)
