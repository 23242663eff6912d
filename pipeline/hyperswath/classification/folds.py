"""Cross-validation folds that ask about as much of a method as mapping the scene does.

Labels are held out in square blocks, whose middles are as far from their sides as the scene's pixels
typically are from a label. A polygon, or a patch of touching labels, goes whole with one block.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph

from hyperswath.labels.model import LabelledPixels
from hyperswath_kernels.blocks import blocks

_FEW_LABELS = 400
"""Up to this many labels get ten folds, since each one left out costs accuracy; more get five."""
_LEAST_BLOCKS = 10


class Folds(NamedTuple):
    numbers: np.ndarray  # each label's fold; -1, never held out, if its class is all in one block
    representative: bool  # False if the groups had to be made smaller than the scene calls for
    blocks: int  # how many separate places the labels come from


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
    """Folds for this typical distance or, if most classes could not then be held out, for a shorter one."""
    side, everyone = max(round(2 * distance), 1), np.arange(len(pixels.classes))
    sides = [side >> halvings for halvings in range(side.bit_length())]
    for attempt, (leaders, side) in enumerate(product((_leaders(pixels), everyone), sides)):
        squares = (pixels.rows[leaders].astype(np.int64) // side << 32) + pixels.columns[leaders] // side
        numbers = _deal(squares, pixels.classes, seed)
        count = len(np.unique(squares))
        enough = count >= min(_LEAST_BLOCKS, len(np.unique(leaders)))
        if enough and 2 * len(np.unique(pixels.classes[numbers >= 0])) > len(np.unique(pixels.classes)):
            return Folds(numbers, attempt <= 1 and leaders is not everyone, count)
    return Folds(numbers, False, count)


def _leaders(pixels: LabelledPixels) -> np.ndarray:
    """For each label, the first label of its polygon or patch."""
    everyone, width = np.arange(len(pixels.classes)), pixels.columns.max() + 2
    if pixels.groups.min() >= 0:
        groups = pixels.groups
    else:
        places = pixels.rows.astype(np.int64) * width + pixels.columns
        neighbours = np.add.outer(places, [1, width])
        found = np.minimum(np.searchsorted(places, neighbours), len(places) - 1)
        ends = np.nonzero(places[found] == neighbours)[0], found[places[found] == neighbours]
        graph = coo_array((np.ones(len(ends[0])), ends), shape=(len(places),) * 2)
        groups = csgraph.connected_components(graph, directed=False)[1]
        # A patch that holds much of the labels, and several classes, is a mapped region and not a field.
        kinds = np.bincount(np.unique(groups.astype(np.int64) * 256 + pixels.classes) // 256)
        region = (kinds > 1) & (np.bincount(groups) > len(groups) / _LEAST_BLOCKS)
        groups = np.where(region[groups], len(kinds) + everyone, groups)
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    return firsts[members]


def _deal(squares: np.ndarray, classes: np.ndarray, seed: int) -> np.ndarray:
    """Deal the blocks round the folds, in order of their rarest class, so that classes are spread out."""
    members, sizes = np.unique(squares, return_inverse=True)[1], np.bincount(classes)
    rarest = np.full(members.max() + 1, np.inf)
    np.minimum.at(rarest, members, sizes[classes] * 256 + classes)
    order = np.lexsort((np.random.default_rng(seed).permutation(len(rarest)), rarest))
    numbers = np.argsort(order)[members] % (10 if len(classes) <= _FEW_LABELS else 5)
    spread = np.bincount(np.unique(classes * 16 + numbers) // 16)
    return np.where(spread[classes] > 1, numbers, -1)
