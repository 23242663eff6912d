"""ENVI files. GDAL parses the header; the values are mapped directly, which is quicker."""

from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from hyperswath.errors import InputError
from hyperswath.scene.formats.bare import ArrayReader
from hyperswath.scene.layers import Layer, Reader, auxiliary

_DATA_SUFFIXES = (
    "",
    ".img",
    ".dat",
    ".bsq",
    ".bil",
    ".bip",
    ".raw",
    ".bin",
    ".envi",
    ".cube",
    ".hyspex",
    ".rfl",
)
_AXES = {"bsq": "byx", "bil": "ybx", "bip": "yxb"}


def data_file(header: Path) -> Path:
    """Find the data file that a header describes."""
    beside = {path.name.lower(): path for path in header.parent.iterdir() if path.is_file()}
    for suffix in _DATA_SUFFIXES:
        exact = header.with_name(header.stem + suffix)
        if found := exact if exact.is_file() else beside.get(exact.name.lower()):
            return found
    raise InputError(
        f"{header} is a header with no data file of the same name beside it. Name the data file."
    )


def with_header(name: str, raster: Any, layers: list[Layer]) -> list[Layer]:
    """Apply what GDAL leaves in the header: the bad-band list and the bands' own names."""
    header = {key.lower(): text for key, text in raster.tags(ns="ENVI").items()}
    names, good = (_items(header.get(key, ""), raster.count) for key in ("band_names", "bbl"))
    reader = layers[0].reader if header.get("file_compression", "0") != "0" else _mapped(name, raster, header)
    revised = []
    for layer in layers:
        band = replace(layer.band, name=names[layer.index] or f"band_{layer.index + 1}")
        unused = "flagged bad" if float(good[layer.index] or 1) == 0 else auxiliary(band.name)
        revised.append(replace(layer, band=band, reader=reader, unused=unused))
    return revised


def _items(text: str, count: int) -> list[str]:
    items = [item.strip() for item in text.strip("{} ").split(",")]
    return (items + [""] * count)[:count]


def _mapped(name: str, raster: Any, header: dict[str, str]) -> Reader:
    path = Path(raster.name)
    dtype = np.dtype(raster.dtypes[0]).newbyteorder(">" if header.get("byte_order") == "1" else "<")
    axes = _AXES[header.get("interleave", "bsq").lower()]
    shape = tuple({"b": raster.count, "y": raster.height, "x": raster.width}[axis] for axis in axes)
    offset = int(header.get("header_offset", 0))
    # GDAL would read the missing part of a short file as zeros.
    if (size := path.stat().st_size) < (declared := offset + prod(shape) * dtype.itemsize):
        raise InputError(
            f"{path} is truncated: it has {size:,} bytes, and its header says {declared:,}. Copy it again."
        )
    mapped = partial(np.memmap, path, dtype, "r", offset, shape)
    return ArrayReader(name, list(map(Path, raster.files)), mapped, axes)
