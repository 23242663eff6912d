"""A day's store: one file's clear views of the region, written once and never changed."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import BloscCodec
from zarr.storage import StorePath

from hyperswath.archive.archive import CHUNK, Archive, make_folders
from hyperswath.archive.bands import FILL, WATER, missing_value
from hyperswath.store.locations import Location, is_remote, sync, write_atomically, zarr_store
from hyperswath.store.result import Layer, ResultStore

_ARRAY, _ROOT = "observations", "zarr.json"


def observations(store: Location, metadata: dict[str, Any] | None = None) -> zarr.Array:
    """A store's array (layer, y, x). With its metadata given, nothing is read to open it."""
    if metadata is None:
        return zarr.open_array(zarr_store(store / _ARRAY, read_only=True), mode="r")
    return zarr.Array.from_dict(StorePath(zarr_store(store / _ARRAY)), metadata)


@dataclass(frozen=True)
class Skeleton:
    """The files of a store with no pixels yet. Copying them is far quicker than making each store afresh."""

    files: dict[str, bytes]

    @classmethod
    def of(cls, archive: Archive) -> "Skeleton":
        source, grid = archive.source, archive.grid
        names = [*(band.name for band in source.bands), WATER]
        attrs: dict[str, Any] = {"grid_mapping": "spatial_ref", "coordinates": "spatial_ref"}
        if source.dtype.kind == "i":
            attrs |= {"_FillValue": FILL, "scales": [*(band.scale for band in source.bands), 1.0]}
        with tempfile.TemporaryDirectory() as folder:
            zarr.create_array(
                Path(folder, _ARRAY),
                shape=(len(names), *grid.shape),
                chunks=(len(names), *(min(CHUNK, side) for side in grid.shape)),
                dtype=source.dtype,
                fill_value=missing_value(source.dtype),
                dimension_names=("band", "y", "x"),
                compressors=BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
                attributes=attrs,
            )
            frame = xr.Dataset(coords={"band": np.array(names, object), **grid.coords()})
            ResultStore(Path(folder), archive.tiling, georeferenced=True).finish(frame)
            paths = [path for path in Path(folder).rglob("*") if path.is_file()]
            return cls({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})

    def layer(self, store: Location) -> Layer:
        """The array to write. A chunk that stays unwritten reads as missing."""
        array = observations(store, json.loads(self.files[f"{_ARRAY}/{_ROOT}"]))
        return Layer(array.with_config({"write_empty_chunks": True}))

    def finish(self, store: Location, attrs: dict[str, Any]) -> None:
        """Make the store whole. Its root comes last, and without that it does not open."""
        root = json.loads(self.files[_ROOT])
        root["attributes"] |= attrs
        rest = {name: content for name, content in self.files.items() if name != _ROOT}
        for name, content in (rest | {_ROOT: json.dumps(root).encode()}).items():
            make_folders((store / name).parent)
            write_atomically(store / name, content, durable=False)
        if not is_remote(store):
            sync(store)
