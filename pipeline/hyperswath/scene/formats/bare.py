"""Arrays that come with no names for their axes, as in NumPy and MATLAB files."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hyperswath.errors import InputError
from hyperswath.scene.cache import CachingReader
from hyperswath.scene.grid import Grid
from hyperswath.scene.layers import Band, Layer, Source, as_index, check_layout
from hyperswath.store.locations import Location, absolute
from hyperswath.store.tiling import Window

_FEW_BANDS = 16
_PROBE = 48
"""Values along each axis that are read to tell the band axis."""


class ArrayReader(CachingReader):
    """Reads anything that slices like a NumPy array. `axes` spells its axis order with b, y and x."""

    def __init__(
        self, name: str, paths: Sequence[Location], open_array: Callable[[], Any], axes: str, key: str = ""
    ) -> None:
        self.name, self.paths, self.open_array, self.axes = name, tuple(paths), open_array, axes
        array = open_array()
        self.key, self.dtype = f"{key}:{axes}", array.dtype
        super().__init__((array.shape[axes.index("y")], array.shape[axes.index("x")]))
        chunks = getattr(array, "chunks", None)
        sizes = dict(zip(axes, chunks or array.shape, strict=True))
        self.block, self.compressed = (sizes["y"] if chunks else 1, sizes["x"]), bool(chunks)
        self.portable = type(array) is not np.ndarray

    def fetch(self, indices: Sequence[int], window: Window) -> np.ndarray:
        first = min(indices)
        key = dict(zip("byx", (slice(first, max(indices) + 1), *window.slices), strict=True))
        stored = np.asarray(self.open_array()[tuple(key[axis] for axis in self.axes)])
        if "b" not in self.axes:
            stored = stored[None]
        stored = stored.transpose([self.axes.rjust(3, "b").index(axis) for axis in "byx"])
        return stored[as_index([index - first for index in indices])]


def split_axes(variable: str | None) -> tuple[str | None, str | None]:
    """Split "cube:band,y,x" into a variable's name and an axis order; either may be absent."""
    name, _, order = (variable or "").rpartition(":")
    if sorted(order.split(",")) == ["band", "x", "y"]:
        return name or None, "".join(axis[0] for axis in order.split(","))
    return variable, None


def bare_source(
    name: str,
    path: Location,
    open_array: Callable[[], Any],
    axes: str | None,
    *,
    transposed: bool = False,
    key: str = "",
) -> Source:
    """Describe a 2-D or 3-D array. `transposed` axes are stored in reverse, as in MATLAB 7.3."""
    array = open_array()
    if array.ndim not in (2, 3):
        raise InputError(f"{name} has the shape {array.shape}, and a scene has 2 or 3 axes. Reshape it.")
    check_layout(name, 1, array.dtype)
    order = slice(None, None, -1 if transposed else 1)
    axes, notes = axis_order(array, axes, order)
    axes = axes[order]
    sizes = dict(zip(axes, array.shape, strict=True))
    check_layout(name, sizes.get("b", 1), array.dtype)
    reader = ArrayReader(name, [absolute(path)], open_array, axes, key)
    layers = tuple(Layer(Band(f"band_{index + 1}"), reader, index) for index in range(sizes.get("b", 1)))
    return Source(name, Grid((sizes["y"], sizes["x"])), layers, notes=notes)


def axis_order(array: Any, given: str | None, order: slice = slice(None)) -> tuple[str, tuple[str, ...]]:
    """Return the axis order as the user sees it, with a note if it is a guess that might be wrong."""
    if array.ndim == 2 or given:
        return "yx" if array.ndim == 2 else str(given), ()
    axes, said, other = (
        ("byx", "first", "y,x,band") if _bands_first(array, order) else ("yxb", "last", "band,y,x")
    )
    if array.shape[order][axes.index("b")] <= min(_FEW_BANDS, *array.shape):
        return axes, ()
    return axes, (f"The {said} axis is taken as bands; if it is not, pass --variable {other}.",)


def _bands_first(array: Any, order: slice) -> bool:
    """Bands come last by convention; they come first when the shape, or shape and values together, say so."""
    first, middle, last = array.shape[order]
    if last <= min(_FEW_BANDS, first) or first == middle:
        return False
    if first <= _FEW_BANDS and last > _FEW_BANDS and 4 * first <= min(middle, last):
        return True
    if first >= min(middle, last) and middle != last:
        return False
    # Means differ more from band to band than from row to row or column to column.
    key = [slice(None, None, -(-size // _PROBE)) for size in array.shape]
    key[1] = slice(middle // 2, middle // 2 + _PROBE)
    probe = np.ma.masked_invalid(np.asarray(array[tuple(key)], np.float64).transpose((0, 1, 2)[order]))
    return bool(probe.size and probe.mean((1, 2)).std() > 2 * probe.mean((0, 1)).std())
