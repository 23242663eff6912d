"""Results as Zarr."""

import warnings
from pathlib import Path

import xarray as xr

from hyperswath.export.maps import ForeignFile
from hyperswath.scene.formats.zarr_store import open_root
from hyperswath.store.locations import Location
from hyperswath.store.result import FORMAT_ATTRIBUTE, FORMAT_VERSION, open_store

_CHUNK = 1024


def write(result: xr.Dataset, path: Path, threads: int | None) -> None:
    """Write a result, chunked afresh, as slicing leaves chunks that Zarr cannot store."""
    result = result.drop_encoding().assign_attrs({FORMAT_ATTRIBUTE: FORMAT_VERSION})
    for name, layer in result.data_vars.items():
        sizes = layer.variable.chunksizes
        chunks = {
            dimension: _CHUNK if dimension in ("y", "x") else max(sizes.get(dimension, [-1]))
            for dimension in layer.dims
        }
        variable = layer.variable.chunk(chunks)
        if "spatial_ref" in result.coords and "x" in layer.dims:
            variable.attrs = {**variable.attrs, "grid_mapping": "spatial_ref"}
        result[name] = variable
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(Zarr format 3|Zarr V3) specification")
        result.to_zarr(path, mode="w", consolidated=True, zarr_format=3, compute=False).compute(
            num_workers=threads
        )


def read(path: Location) -> xr.Dataset:
    """Open a result lazily."""
    if FORMAT_ATTRIBUTE not in open_root(path).attrs:
        raise ForeignFile
    return open_store(path)
