"""Exact nearest neighbours of integer points, with the same answer on every device.

Squared distances come from a float64 matrix product, which is exact here in any order of summation:
every partial sum is an integer far below 2**53. They are made a block at a time, never all at once.
"""

from typing import NamedTuple

import numpy as np

from hyperswath_kernels.compile import Array, first, kernel, namespace, stride

LARGEST_VALUE = 8191
MOST_DIMENSIONS = 120
# A candidate is one int64, its squared distance above its index, so that ties go to the lower index.
INDEX_BITS = 28
INDEX_SPAN = 1 << INDEX_BITS
NOBODY = np.iinfo(np.int64).max
CPU_BLOCK = (128, 1024)  # queries x points; stays in the second-level cache
GPU_BLOCK = (1 << 15, 1024)


class Neighbours(NamedTuple):
    """(query, rank) int64 arrays, nearest first. Where too few points qualify, both hold -1."""

    index: Array
    squared_distance: Array


@kernel
def keep_nearest(count: int, squared: Array, offset: int, rank: Array, below: Array, best: Array) -> None:
    """Insert the candidates in each row of `squared`, points `offset` onward, into that row of `best`."""
    last = np.int64(best.shape[1]) - 1
    for query in range(first(), count, stride()):
        reach = (best[query, last] >> INDEX_BITS) + 0.5
        for column in range(np.int64(squared.shape[1])):
            if squared[query, column] < reach and rank[offset + column] < below[query]:
                key = (np.int64(squared[query, column]) << INDEX_BITS) + offset + column
                if key < best[query, last]:
                    place = last
                    while place > 0 and best[query, place - 1] > key:
                        best[query, place] = best[query, place - 1]
                        place -= 1
                    best[query, place] = key
                    reach = (best[query, last] >> INDEX_BITS) + 0.5


def nearest(
    queries: Array, points: Array, count: int = 1, *, rank: Array = None, below: Array = None
) -> Neighbours:
    """Find the `count` nearest of `points` (n, d) to each of `queries` (m, d), on the arrays' device.

    With `rank` (n,) and `below` (m,), query i sees only the points whose rank is under `below[i]`.
    The search is fastest when both sets are sorted by their first column and that column is the widest.
    """
    xp = namespace(points)
    check_points(queries)
    check_points(points)
    if rank is None:
        rank, below = xp.zeros(len(points), np.int64), xp.ones(len(queries), np.int64)
    left, right = _distance_factors(queries, points)
    rows, columns = CPU_BLOCK if xp is np else GPU_BLOCK
    starts = range(0, len(points), columns)
    low = xp.stack([points[start : start + columns, 0].min() for start in starts]).astype(np.int64)
    high = xp.stack([points[start : start + columns, 0].max() for start in starts]).astype(np.int64)
    best = xp.full((len(queries), count), NOBODY, np.int64)
    for top in range(0, len(queries), rows):
        part = slice(top, top + rows)
        along = queries[part, :1].astype(np.int64)
        # The gap along the first column bounds the distance from a query to a whole block of points.
        bound = xp.maximum(xp.maximum(low - along, along - high), 0) ** 2
        for block in xp.argsort(bound.sum(axis=0)).tolist():
            if (bound[:, block] <= best[part, -1] // INDEX_SPAN).any():
                squared = left[part] @ right[:, starts[block] : starts[block] + columns]
                keep_nearest(len(squared), squared, starts[block], rank, below[part], best[part])
    found = best != NOBODY
    return Neighbours(xp.where(found, best % INDEX_SPAN, -1), xp.where(found, best // INDEX_SPAN, -1))


def check_points(points: Array) -> None:
    """Raise ValueError unless the distances between these points are exact and fit a candidate's key."""
    if points.ndim != 2 or points.dtype.kind not in "iu":
        raise ValueError(f"points must be integers of shape (n, d), not {points.dtype} {points.shape}")
    if len(points) >= INDEX_SPAN or not 1 <= points.shape[1] <= MOST_DIMENSIONS:
        raise ValueError(f"need under 2**28 points of 1 to {MOST_DIMENSIONS} dimensions, not {points.shape}")
    if len(points) and max(int(points.max()), -int(points.min())) > LARGEST_VALUE:
        raise ValueError(f"points must lie between -{LARGEST_VALUE} and {LARGEST_VALUE}")


def _distance_factors(queries: Array, points: Array) -> tuple[Array, Array]:
    """Two matrices whose product is the squared distances: [q, |q|^2, 1] and [-2 p, 1, |p|^2] transposed."""
    xp = namespace(points)
    queries, points = queries.astype(np.float64), points.astype(np.float64)
    left = xp.column_stack([queries, (queries * queries).sum(axis=1), xp.ones(len(queries))])
    right = xp.column_stack([-2 * points, xp.ones(len(points)), (points * points).sum(axis=1)])
    return left, xp.ascontiguousarray(right.T)
