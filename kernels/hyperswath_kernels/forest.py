"""Prediction with decision trees that are held as plain arrays."""

from typing import NamedTuple

import numpy as np

from hyperswath_kernels.compile import Array, first, kernel, namespace, stride


class Forest(NamedTuple):
    """The nodes of all trees, each tree's after the last's. A child always comes after its parent."""

    roots: Array  # int32 (tree,)
    children: Array  # int32 (node, 2): where to go at or under the threshold, and over it; -1 at a leaf
    bands: Array  # int32 (node,): the band to test or, at a leaf, the row of `votes`
    thresholds: Array  # float64 (node,)
    votes: Array  # float32 (leaf, class), each row summing to 1


@kernel
def _add_tree(
    count: int,
    pixels: Array,
    root: int,
    children: Array,
    bands: Array,
    thresholds: Array,
    votes: Array,
    sums: Array,
) -> None:
    for pixel in range(first(), count, stride()):
        node = np.int64(root)
        while children[node, 0] >= 0:
            node = np.int64(children[node, np.int64(pixels[pixel, bands[node]] > thresholds[node])])
        for index in range(len(sums[pixel])):
            sums[pixel, index] += votes[bands[node], index]


def vote(forest: Forest, pixels: Array) -> Array:
    """The trees' mean vote, float32 (class, pixel), for float32 (pixel, band)."""
    xp = namespace(pixels)
    pixels, nodes = xp.ascontiguousarray(pixels), [xp.asarray(part) for part in forest[1:]]
    sums = xp.zeros((len(pixels), forest.votes.shape[1]), np.float32)
    for root in forest.roots.tolist():
        _add_tree(len(pixels), pixels, root, *nodes, sums)
    return sums.T / np.float32(len(forest.roots))
