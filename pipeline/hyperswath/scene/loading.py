"""From paths or an xarray object, and the user's reading options, to a `Scene`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict

from hyperswath.errors import InputError
from hyperswath.scene.cache import SMALL_BYTES
from hyperswath.scene.fill import find_fill
from hyperswath.scene.formats import open_source
from hyperswath.scene.layers import Layer, Source, auxiliary, check_fits
from hyperswath.scene.scene import Scene
from hyperswath.scene.selection import BandChoice, select_bands

if TYPE_CHECKING:
    import xarray as xr

SceneSource: TypeAlias = (
    "str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | xr.DataArray | xr.Dataset"
)

MAX_BANDS = 4096
MAX_SIDE = 1 << 22
MAX_PIXELS = 1 << 40


class ReadOptions(TypedDict, total=False):
    """How to read a scene; see `load_scene`."""

    bands: BandChoice | None
    variable: str | Sequence[str] | None
    nodata: float | str | None


def load_scene(
    source: SceneSource,
    *,
    bands: BandChoice | None = None,
    variable: str | Sequence[str] | None = None,
    nodata: float | str | None = None,
) -> Scene:
    """Open a path, several paths on one grid, or an xarray object, reading little more than its header.

    `bands` takes numbers from 1, ranges and names, as a list or as text such as "1-100,nir,400-900nm".
    `variable` names the arrays to use in a file that has several. `nodata` is a stored value that is
    missing besides those declared, or "none" for no such value at all.
    """
    if variable is not None and not isinstance(variable, str):
        variable = ",".join(variable)
    parts = source if isinstance(source, list | tuple) else [source]
    if not parts:
        raise InputError("No scene was given. Name at least one file.")
    whole = _stacked([open_source(part, variable) for part in parts])
    layers, notes = select_bands(whole.name, whole.layers, bands)
    _check_size(whole, len(layers))
    if nodata is not None:
        layers = _with_nodata(layers, nodata)
    layers = _distinct(layers)
    scene = Scene(
        whole.name,
        whole.grid,
        tuple(layers),
        notes=(*whole.notes, *notes),
        declared_nodata=whole.declared_nodata,
        legend=whole.legend,
        sensors=whole.sensors,
    )
    for reader in scene.indices:
        reader.small = prod(scene.grid.shape) * scene.stored_pixel_bytes <= SMALL_BYTES
    if nodata is None and not whole.declared_nodata and (fill := find_fill(scene)) is not None:
        note = f"Pixels that are {fill:g} in every band are taken as fill; --nodata none keeps them."
        return replace(scene, fill=fill, notes=(*scene.notes, note))
    return scene


def _stacked(sources: list[Source]) -> Source:
    """Join sources on one grid as the bands of one."""
    if len(sources) == 1:
        return sources[0]
    placed = next((source for source in sources if source.grid.crs), sources[0])
    for source in sources:
        if difference := placed.grid.difference(source.grid):
            raise InputError(
                f"{placed.name} and {source.name} are not on one grid ({difference}), so they cannot be "
                "bands of one scene. Leave one out, or resample it."
            )
    stems = [Path(source.name).stem for source in sources]
    prefix = os.path.commonprefix(stems)  # noqa: RUF071 (these are names, not paths)
    shared = max(prefix.rfind(separator) for separator in "_-. ") + 1
    counts = Counter(layer.band.name for source in sources for layer in source.layers)
    layers = []
    for source, stem in zip(sources, stems, strict=True):
        label = stem[shared:] or stem
        for layer in source.layers:
            name = layer.band.name
            if counts[name] > 1 or name == "band_1":
                name = label if len(source.layers) == 1 else f"{label}_{name}"
            unused = layer.unused or (auxiliary(label) if len(source.layers) == 1 else None)
            layers.append(replace(layer, band=replace(layer.band, name=name), unused=unused))
    # A quality band's no-data value says nothing about fill in the measurements.
    declared = any(
        source.declared_nodata and not auxiliary(stem[shared:])
        for source, stem in zip(sources, stems, strict=True)
    )
    notes = tuple(dict.fromkeys(note for source in sources for note in source.notes))
    sensors = tuple(dict.fromkeys(sensor for source in sources for sensor in source.sensors))
    name = f"{sources[0].name} and {len(sources) - 1} more"
    return Source(name, placed.grid, tuple(layers), declared, notes, sensors=sensors)


def _distinct(layers: list[Layer]) -> list[Layer]:
    """Number the bands that share a name."""
    counts = Counter(layer.band.name for layer in layers)
    return [
        replace(layer, band=replace(layer.band, name=f"{layer.band.name}_{number}"))
        if counts[layer.band.name] > 1
        else layer
        for number, layer in enumerate(layers, 1)
    ]


def _check_size(source: Source, bands: int) -> None:
    rows, columns = source.grid.shape
    if bands > MAX_BANDS:
        raise InputError(
            f"{source.name} has {bands:,} bands, and the limit is {MAX_BANDS:,}. Choose with --bands."
        )
    for reader in {layer.reader for layer in source.layers if layer.reader.compressed}:
        block_bytes = reader.block[0] * reader.block[1] * reader.dtype.itemsize
        check_fits(reader.name, block_bytes, "Save it in smaller tiles or chunks.")
    if rows * columns == 0:
        raise InputError(f"{source.name} has no pixels: it is {rows} x {columns}.")
    if max(rows, columns) > MAX_SIDE or rows * columns > MAX_PIXELS:
        raise InputError(
            f"{source.name} declares {rows:,} x {columns:,} pixels, and the limits are {MAX_SIDE:,} a side "
            f"and {MAX_PIXELS:,} in all. Check its header, or cut it into parts."
        )


def _with_nodata(layers: list[Layer], nodata: float | str) -> list[Layer]:
    if str(nodata).lower() == "none":
        return [replace(layer, encoding=replace(layer.encoding, nodata=())) for layer in layers]
    try:
        value = float(nodata)
    except ValueError:
        raise InputError(f'--nodata takes a number or "none", not "{nodata}".') from None
    return [
        replace(layer, encoding=replace(layer.encoding, nodata=(value, *layer.encoding.nodata)))
        for layer in layers
    ]
