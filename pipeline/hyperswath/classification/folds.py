"""Cross-validation folds that ask as much of a method as mapping the scene does.

A label is held out with every label of its class that is in its polygon or that a chain of short steps
leads to. A step is short if it is under the median distance from the scene's pixels to a label. Labels
scattered over the whole scene are thus held out almost one by one, and labels that crowd into a few
fields are held out field by field.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph

from hyperswath.labels.model import LabelledPixels
from hyperswath_kernels.blocks import blocks

_FEW_LABELS = 400
"""Up to this many labels get ten folds, since each one left out costs accuracy; more get five."""
_CELL_SIDE = 0.6
"""A square of 3 x 3 cells this wide has the area of a circle of radius 1."""


class Folds(NamedTuple):
    numbers: np.ndarray  # each label's fold; -1, never held out, if its class is all in one group
    representative: bool  # False if the groups had to be made smaller than the scene calls for


def typical_distance(pixels: LabelledPixels, places: np.ndarray) -> float:
    """The median distance in pixels from some places, (2, n), to the nearest label."""
    rows, columns = pixels.rows.astype(np.float32), pixels.columns.astype(np.float32)
    down, across = places.astype(np.float32)[:, :, None]
    nearest = [
        ((down[block] - rows) ** 2 + (across[block] - columns) ** 2).min(axis=1)
        for block in blocks(rows, len(down), len(rows))
    ]
    return float(np.median(np.sqrt(np.concatenate(nearest))))


def assign_folds(pixels: LabelledPixels, distance: float, seed: int) -> Folds:
    """Folds at this distance or, if most classes could then not be held out, at the largest that works."""
    side = max(round(distance * _CELL_SIDE), 1)
    attempts = [(side >> halvings, True) for halvings in range(side.bit_length())]
    for attempt, (side, polygons) in enumerate([*attempts, (0, True), (0, False)]):
        numbers = _deal(_groups(pixels, side, polygons), pixels.classes, seed)
        if 2 * len(np.unique(pixels.classes[numbers >= 0])) > len(np.unique(pixels.classes)):
            return Folds(numbers, attempt == 0)
    return Folds(numbers, False)


def _groups(pixels: LabelledPixels, side: int, polygons: bool) -> np.ndarray:
    """Join labels of one class in the same or touching cells of this side, and those of one polygon."""
    everyone = np.arange(len(pixels.classes))
    links = [np.empty((2, 0), np.int64)]
    if side:
        rows, columns = (np.asarray(axis, np.int64) // side + 1 for axis in (pixels.rows, pixels.columns))
        width = columns.max() + 2
        keys = (pixels.classes.astype(np.int64) * (rows.max() + 2) + rows) * width + columns
        cells, firsts = np.unique(keys, return_index=True)
        for step in (0, 1, width - 1, width, width + 1):
            found = np.minimum(np.searchsorted(cells, keys + step), len(cells) - 1)
            links.append(np.stack([everyone, firsts[found]])[:, cells[found] == keys + step])
    if polygons:
        _, firsts, members = np.unique(pixels.groups, return_index=True, return_inverse=True)
        links.append(np.stack([everyone, firsts[members]])[:, pixels.groups >= 0])
    ends = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(everyone),) * 2)
    return csgraph.connected_components(graph, directed=False)[1]


def _deal(groups: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
    """Deal each class's groups round the folds, so that no fold holds the whole of a class."""
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    kinds = classes[firsts]
    order = np.lexsort((np.random.default_rng(seed).permutation(len(kinds)), kinds))
    numbers = np.argsort(order) % (10 if len(classes) <= _FEW_LABELS else 5)
    return np.where(np.bincount(kinds)[kinds] > 1, numbers, -1)[members]
