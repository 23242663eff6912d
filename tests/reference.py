"""Segmentation the plain way: the whole scene, Python integers and one heap. It shares only the hash."""

import heapq
from fractions import Fraction

import numpy as np

from hyperswath_kernels.hashing import hash_pair

PRICE = 2500


def step_of(cost):
    """Eight steps to each doubling, by exact arithmetic."""
    exponent = int(cost).bit_length() - 1
    return 8 * exponent + int(cost * 8 / 2**exponent) - 8


def neighbours(row, column, shape, wraps):
    """Each 4-neighbour with the hash of its edge, in the order up, left, right, down."""
    height, width = shape
    for down, across in ((-1, 0), (0, -1), (0, 1), (1, 0)):
        other = (row + down, (column + across) % width if wraps else column + across)
        if 0 <= other[0] < height and 0 <= other[1] < width:
            start = other if down + across < 0 else (row, column)
            yield other, int(hash_pair(start[0] * width + start[1], abs(down))) >> 43


def heap_segments(features, clusters, limit, wraps=False):
    """Ids 1..N in raster order for integer (feature, row, column) features; cluster 255 is missing."""
    shape = clusters.shape
    pixels = [pixel for pixel in np.ndindex(shape) if clusters[pixel] != 255]
    values = {pixel: [int(value) for value in features[:, *pixel]] for pixel in pixels}
    owner = {pixel: pixel for pixel in pixels}
    members = {pixel: [pixel] for pixel in pixels}

    def join(a, b):
        a, b = sorted((owner[a], owner[b]))
        if a != b:
            owner.update(dict.fromkeys(members[b], a))
            members[a] += members.pop(b)

    for pixel in pixels:
        options = [
            (sum((a - b) ** 2 for a, b in zip(values[pixel], values[other], strict=True)), tie, order, other)
            for order, (other, tie) in enumerate(neighbours(*pixel, shape, wraps))
            if clusters[other] == clusters[pixel]
        ]
        if options:
            join(pixel, min(options)[-1])

    def offer(a):
        touching = {owner.get(other) for pixel in members[a] for other, _ in neighbours(*pixel, shape, wraps)}
        for b in touching - {a, None}:
            union = np.array([values[pixel] for pixel in members[a] + members[b]], object)
            cost = (
                (union**2).sum() - Fraction((union.sum(axis=0) ** 2).sum(), len(union)) + PRICE * len(union)
            )
            low, high = sorted(row * shape[1] + column for row, column in (a, b))
            heapq.heappush(
                heap, (step_of(cost), len(union), int(hash_pair(low, high)) >> 35, low, high, a, b)
            )

    heap = []
    for region in list(members):
        offer(region)
    while heap and heap[0][0] < limit:
        _, size, *_, a, b = heapq.heappop(heap)
        if a in members and b in members and len(members[a]) + len(members[b]) == size:
            join(a, b)
            offer(owner[a])

    ids = np.zeros(shape, np.uint32)
    for number, region in enumerate(sorted(members), 1):
        ids[tuple(np.transpose(members[region]))] = number
    return ids
