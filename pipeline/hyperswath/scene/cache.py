"""Decoded blocks, kept because a tile's halo and scattered samples touch the same blocks again."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Sequence
from itertools import product
from math import prod
from uuid import uuid4

import numpy as np

from hyperswath.scene.layers import Reader
from hyperswath.store.tiling import Window

CACHE_BYTES = 128 << 20
"""For all scenes in the process together."""
SMALL_BYTES = 32 << 20
"""An array up to this size is kept whole, whatever its blocks."""
_SMALLEST_BLOCK_BYTES = 1 << 20
"""Smaller blocks cost less to decode again, many to a call, than to fetch one by one."""

_blocks: OrderedDict[tuple, np.ndarray] = OrderedDict()
_lock = threading.Lock()


class CachingReader(Reader):
    """A reader for libraries that decode a whole block for any part of it, and keep nothing."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._whole, self._identity = Window(0, 0, *shape), uuid4().hex

    @abstractmethod
    def fetch(self, indices: Sequence[int], window: Window) -> np.ndarray:
        """Do as `read`, from storage."""

    def read(self, indices: Sequence[int], window: Window) -> np.ndarray:
        pixel_bytes = len(indices) * self.dtype.itemsize
        small = prod(self._whole.shape) * pixel_bytes <= SMALL_BYTES
        rows, columns = self._whole.shape if small else self.block
        worthwhile = small or _SMALLEST_BLOCK_BYTES <= rows * columns * pixel_bytes <= CACHE_BYTES // 4
        if not (self.compressed and worthwhile):
            return self.fetch(indices, window)
        stored = np.empty((len(indices), *window.shape), self.dtype)
        for top, left in product(
            range(window.top - window.top % rows, window.bottom, rows),
            range(window.left - window.left % columns, window.right, columns),
        ):
            block = Window(top, left, top + rows, left + columns).overlap(self._whole)
            shared = block.overlap(window)
            stored[:, *shared.within(window)] = self._block(indices, block)[:, *shared.within(block)]
        return stored

    def _block(self, indices: Sequence[int], block: Window) -> np.ndarray:
        key = self._identity, tuple(indices), block
        with _lock:
            if key in _blocks:
                _blocks.move_to_end(key)
                return _blocks[key]
        values = self.fetch(indices, block)
        with _lock:
            _blocks[key] = values
            excess = sum(kept.nbytes for kept in _blocks.values()) - CACHE_BYTES
            while excess > 0:
                excess -= _blocks.popitem(last=False)[1].nbytes
        return values
