"""Finding fill that a file does not declare."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hyperswath.scene.scene import Scene, filled
from hyperswath.store.tiling import Window

_FILL_VALUES = (0.0, -9999.0)
_FEWEST_BANDS = 3
_WHOLE_SIDE = 1024
"""A longer side is sampled in runs: a whole column of a striped file costs as much as the whole file."""
_RUNS, _RUN_PIXELS = 16, 16


def find_fill(scene: Scene) -> float | None:
    """Return 0 or -9999 if a pixel on the scene's edge has that value in every band."""
    if len(scene.bands) < _FEWEST_BANDS:
        return None
    first_band = replace(scene, layers=scene.layers[:1])  # rules out most windows, often far more cheaply
    for window, picks in _edge(scene):
        hints = first_band.read(window).ravel()[picks]
        if np.isin(hints, _FILL_VALUES).any() or np.isnan(hints).any():
            pixels = scene.read(window).reshape(len(scene.bands), -1)[:, picks]
            for value in _FILL_VALUES:
                if filled(pixels, value).any():
                    return value
    return None


def _edge(scene: Scene) -> Iterator[tuple[Window, np.ndarray]]:
    """Yield windows along the four sides, and positions in each. Which pixels depends on the shape alone."""
    rows, columns = scene.grid.shape
    for row in {0, rows - 1}:
        for picks in _picks(columns, scene.block[1]):
            yield Window(row, int(picks[0]), row + 1, int(picks[-1]) + 1), picks - picks[0]
    for picks in _picks(rows, scene.block[0]):
        for column in {0, columns - 1}:
            yield Window(int(picks[0]), column, int(picks[-1]) + 1, column + 1), picks - picks[0]


def _picks(length: int, block: int) -> list[np.ndarray]:
    """Choose positions along a side, in groups that are cheap to read together."""
    if length <= _WHOLE_SIDE:
        return [np.arange(length)]
    runs = np.linspace(0, length - _RUN_PIXELS, _RUNS).astype(int)[:, None] + np.arange(_RUN_PIXELS)
    span = min(block, 4 * _WHOLE_SIDE)
    return [group.ravel() for group in np.split(runs, np.flatnonzero(np.diff(runs[:, 0] // span)) + 1)]
