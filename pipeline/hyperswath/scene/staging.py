"""Copying a scene to scratch space, for when reading it in place would be impossible or wasteful."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path

import numpy as np

from hyperswath.runtime.run import Run
from hyperswath.scene.cache import CACHE_BYTES
from hyperswath.scene.layers import Layer, Reader, as_index, reading
from hyperswath.scene.scene import Scene
from hyperswath.store.publish import sync
from hyperswath.store.tiling import Window

_PIECE_BYTES = 32 << 20
_SMALL_BYTES = CACHE_BYTES // 4
"""An array up to this size stays decoded in memory, whatever its blocks."""
_WORST_WASTE = 3
"""Copying is worth it when the tiles would decode each value more often than this."""


class StagedReader(Reader):
    """Reads an uncompressed copy of some bands of another reader, kept as one raw file a piece."""

    def __init__(self, source: Reader, indices: list[int], shape: tuple[int, int], folder: Path) -> None:
        self.name, self.dtype, self.paths = source.name, source.dtype, (folder,)
        self.indices, self.extent = indices, (len(indices), *shape)
        rows, columns = source.block
        columns = min(shape[1], columns * max(1, 4096 // columns))
        row_bytes = len(indices) * columns * self.dtype.itemsize
        rows = min(shape[0], rows * max(1, _PIECE_BYTES // (row_bytes * rows)))
        self.block = rows, columns
        self.piece = (
            max(1, min(len(indices), 4 * _PIECE_BYTES // (rows * columns * self.dtype.itemsize))),
            *self.block,
        )

    def corners(self, low: Sequence[int], high: Sequence[int]) -> list[tuple[int, ...]]:
        """Return the first (band, row, column) of each piece that meets a box."""
        starts = (range(a - a % step, b, step) for a, b, step in zip(low, high, self.piece, strict=True))
        return list(product(*starts))

    def locate(self, corner: tuple[int, ...]) -> tuple[Path, Window]:
        """Return a piece's file and the window that it holds."""
        band, top, left = corner
        window = Window(top, left, top + self.block[0], left + self.block[1])
        return self.paths[0] / f"{band}-{top}-{left}", window.overlap(Window(0, 0, *self.extent[1:]))

    def read(self, indices: Sequence[int], window: Window) -> np.ndarray:
        stored = np.empty((len(self.indices), *window.shape), self.dtype)
        for corner in self.corners((0, window.top, window.left), (len(stored), window.bottom, window.right)):
            path, held = self.locate(corner)
            shared, target = held.overlap(window), stored[corner[0] : corner[0] + self.piece[0]]
            piece = np.memmap(path, self.dtype, "r", shape=(len(target), *held.shape))
            target[:, *shared.within(window)] = piece[:, *shared.within(held)]
        return stored[as_index(np.searchsorted(self.indices, indices).tolist())]


def staged(run: Run, scene: Scene) -> Scene:
    """Return the scene in a form that the run's workers can read a tile at a time.

    An array is copied when a cluster cannot read it, or when it is compressed in blocks that suit tiles
    badly, as a striped TIFF is, and the disk has room. The values do not change.
    """
    layers = [*scene.layers, *(layer.mask for layer in scene.layers if layer.mask)]
    used = {
        reader: sorted({layer.index for layer in layers if layer.reader is reader})
        for reader in scene.readers
    }
    size = prod(scene.grid.shape) * sum(
        len(indices) * reader.dtype.itemsize for reader, indices in used.items()
    )
    # The first attempt decides, as its copies use up some of the room.
    roomy = (run.scratch.folder / "staged-0").exists() or size < shutil.disk_usage(
        run.scratch.folder
    ).free // 2
    copies: dict[Reader, StagedReader] = {}
    for reader, indices in used.items():
        unreachable = run.runner.remote and not reader.portable
        if unreachable or (
            size > _SMALL_BYTES and roomy and _wasteful(reader, len(indices), run.tiling.chunk)
        ):
            folder = run.scratch.folder / f"staged-{len(copies)}"
            folder.mkdir(exist_ok=True)
            copies[reader] = StagedReader(reader, indices, scene.grid.shape, folder)
    if not copies:
        return scene

    pairs = list(copies.items())
    pieces = [
        (number, corner)
        for number, (_, copy) in enumerate(pairs)
        for corner in copy.corners((0, 0, 0), copy.extent)
        if not copy.locate(corner)[0].exists()
    ]
    if run.runner.remote and not scene.portable:
        for piece in pieces:
            _copy_piece(pairs, piece)
    else:
        run.map("unpack", _copy_piece, pairs, pieces)

    def moved(layer: Layer) -> Layer:
        return replace(
            layer, reader=copies.get(layer.reader, layer.reader), mask=layer.mask and moved(layer.mask)
        )

    return replace(scene, layers=tuple(map(moved, scene.layers)))


def _wasteful(reader: Reader, bands: int, tile: tuple[int, int]) -> bool:
    """Count the blocks that a tile touches. Where a row of three stays in the cache, halos cost little."""
    if not reader.compressed:
        return False
    waste = prod(-(-side // block) * block / side for side, block in zip(tile, reader.block, strict=True))
    if prod(reader.block) * bands * reader.dtype.itemsize > CACHE_BYTES // 8:
        waste = prod(
            (-(-side // block) + 2) * block / side for side, block in zip(tile, reader.block, strict=True)
        )
    return waste > _WORST_WASTE


def _copy_piece(pairs: list[tuple[Reader, StagedReader]], piece: tuple[int, tuple[int, ...]]) -> None:
    (source, copy), corner = pairs[piece[0]], piece[1]
    path, window = copy.locate(corner)
    with reading(source.name):
        stored = source.read(copy.indices[corner[0] : corner[0] + copy.piece[0]], window)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    with draft.open("wb") as file:
        file.write(np.ascontiguousarray(stored, copy.dtype).data)
    sync(draft)
    draft.replace(path)
