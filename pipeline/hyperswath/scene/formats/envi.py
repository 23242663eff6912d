"""ENVI files. GDAL reads their georeference and encoding; the values are mapped directly for speed."""

import re
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from hyperswath.errors import InputError
from hyperswath.scene.formats.bare import ArrayReader
from hyperswath.scene.layers import Band, Layer, Reader, named_bands
from hyperswath.scene.legend import Legend
from hyperswath.scene.palette import to_hex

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
_FIELD = r"(?m)^\s*([^=\n;]+?)\s*=[ \t]*(\{[^}]*\}|.*)"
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


@dataclass(frozen=True)
class Header:
    """A header's fields. GDAL passes them on too, but not those with an equals sign or that are not UTF-8."""

    fields: dict[str, str]

    @classmethod
    def of(cls, raster: Any) -> "Header":
        path = next(Path(file) for file in raster.files if file.lower().endswith(".hdr"))
        found = re.findall(_FIELD, path.read_text("utf-8", "replace"))
        return cls({key.lower().replace("_", " "): value.strip("{} \t\n") for key, value in found})

    def items(self, key: str, count: int | None = None) -> list[str]:
        """Return a list's items, cut or padded with blanks to `count`."""
        items = [item.strip() for item in self.fields.get(key, "").split(",")]
        return items if count is None else (items + [""] * count)[:count]

    def bands(self, count: int) -> list[Band]:
        units = self.fields.get("wavelength units", "").replace("\N{REPLACEMENT CHARACTER}", "u")
        return named_bands(self.items("band names", count), self.items("wavelength", count), units)

    def legend(self) -> Legend:
        lookup = [int(float(item)) % 256 for item in self.items("class lookup") if item]
        colors = {code: to_hex(lookup[3 * code : 3 * code + 3]) for code in range(len(lookup) // 3)}
        return Legend({code: name for code, name in enumerate(self.items("class names")) if name}, colors)

    def mapped(self, name: str, raster: Any, layers: list[Layer]) -> list[Layer]:
        """Apply the bad-band list, and have the layers read from the data file directly."""
        compressed = self.fields.get("file compression", "0") != "0"
        reader = layers[0].reader if compressed else self._reader(name, raster)
        bad = [float(item or 1) == 0 for item in self.items("bbl", raster.count)]
        return [
            replace(layer, reader=reader, unused="flagged bad" if bad[layer.index] else layer.unused)
            for layer in layers
        ]

    def _reader(self, name: str, raster: Any) -> Reader:
        path = Path(raster.name)
        dtype = np.dtype(raster.dtypes[0]).newbyteorder(">" if self.fields.get("byte order") == "1" else "<")
        axes = _AXES[self.fields.get("interleave", "bsq").lower()]
        shape = tuple({"b": raster.count, "y": raster.height, "x": raster.width}[axis] for axis in axes)
        offset = int(self.fields.get("header offset") or 0)
        # GDAL would read the missing part of a short file as zeros.
        if (size := path.stat().st_size) < (declared := offset + prod(shape) * dtype.itemsize):
            raise InputError(
                f"{path} is truncated: it has {size:,} bytes; its header says {declared:,}. Copy it again."
            )
        mapped = partial(np.memmap, path, dtype, "r", offset, shape)
        return ArrayReader(name, list(map(Path, raster.files)), mapped, axes)
