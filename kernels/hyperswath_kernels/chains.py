"""Merging on a CPU, by following chains of nearest neighbours, which keeps the work in cache."""

import numpy as np

from hyperswath_kernels.compile import cpu_only, formula
from hyperswath_kernels.regions import NEVER, STEP_SHIFT, STEPS, Merged, absorb, pair_key

# Unsigned indices spare Numba its check for negative ones.
_index = np.uint32
_ONE = np.uint64(1)


@cpu_only
def _list_neighbours(regions: int, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A pool of neighbour lists with room to spare, and each region's (start, end) in it."""
    # Loops and edges to nowhere are written to one spare slot, since a branch here is seldom predicted.
    spans = np.zeros((regions + 1, 2), np.uint64)
    for e in range(edges.shape[1]):
        a, b = edges[0, e], edges[1, e]
        real = np.uint64((a != b) & ((a | b) >= 0))
        spans[_index(a + 1), 1] += real
        spans[_index(b + 1), 1] += real
    used = _ONE
    for region in range(1, regions + 1):
        length = spans[region, 1]
        spans[region, 0] = spans[region, 1] = used
        used += length
    pool = np.empty(2 * int(used) + 64, np.uint32)
    for e in range(edges.shape[1]):
        a, b = edges[0, e], edges[1, e]
        real = np.uint64((a != b) & ((a | b) >= 0))
        pool[spans[_index(a + 1), 1] * real] = b
        spans[_index(a + 1), 1] += real
        pool[spans[_index(b + 1), 1] * real] = a
        spans[_index(b + 1), 1] += real
    return pool, spans[1:]


@formula
def _copy_list(
    source: np.ndarray, spans: np.ndarray, region: int, target: np.ndarray, used: np.uint64
) -> np.uint64:
    for slot in range(spans[region, 0], spans[region, 1]):
        target[used] = source[slot]
        used += _ONE
    return used


@cpu_only
def _repack(pool: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.uint64]:
    """Move the live lists to the front of a new pool. They never fill more than half of it."""
    packed, used = np.empty_like(pool), np.uint64(0)
    for region in range(len(spans)):
        start, used = used, _copy_list(pool, spans, region, packed, used)
        spans[region, 0], spans[region, 1] = start, used
    return packed, used


@formula
def _nearest(
    region: int,
    table: np.ndarray,
    pool: np.ndarray,
    spans: np.ndarray,
    links: np.ndarray,
    stamp: int,
    limit: int,
) -> tuple[np.uint32, int]:
    """A region's cheapest neighbour and their key. Its list is left with each live neighbour once."""
    start = kept = spans[region, 0]
    links[region, 1] = stamp
    for slot in range(start, spans[region, 1]):
        listed = pool[slot]
        other = links[links[listed, 0], 0]
        while links[other, 0] != other:
            other = links[other, 0]
        links[listed, 0] = other
        pool[kept] = other
        kept += np.uint64(links[other, 1] != stamp)
        links[other, 1] = stamp

    best, best_key = _index(region), NEVER
    end, kept = kept, start
    for slot in range(start, end):
        other = pool[slot]
        key = pair_key(table, region, other)
        pool[kept] = other
        kept += np.uint64(key < limit)
        if key == best_key:
            best = min(best, other)
        best = other if key < best_key else best
        best_key = min(key, best_key)
    spans[region, 1] = kept
    return best, best_key


@cpu_only
def _follow_chains(
    table: np.ndarray,
    edges: np.ndarray,
    waiting: np.ndarray,
    limit: int,
    parents: np.ndarray,
    steps: np.ndarray,
) -> np.ndarray:
    regions = len(table)
    pool, spans = _list_neighbours(regions, edges)
    used = spans[-1, 1]
    links = np.zeros((regions, 2), np.uint32)  # a shortcut towards the root, and the last scan that met it
    links[:, 0] = np.arange(regions)
    chain = np.empty(regions + 1, np.uint32)
    stamp = 0
    for seed in range(regions):
        depth = 0
        while parents[seed] == seed and not waiting[seed] and spans[seed, 0] != spans[seed, 1]:
            if depth == 0:
                chain[0], depth = seed, 1
            top = chain[depth - 1]
            stamp += 1
            other, key = _nearest(top, table, pool, spans, links, stamp, limit)
            if key >= limit:
                depth -= 1
            elif waiting[other]:
                # Its key to a region that stays as it is stays the cheapest, so the whole chain must wait.
                for link in range(depth):
                    waiting[chain[link]] = True
            elif depth > 1 and other == chain[depth - 2]:
                keeper, gone = min(top, other), max(top, other)
                absorb(table, parents, steps, keeper, gone, key)
                links[gone, 0] = keeper
                if used + (spans[top, 1] - spans[top, 0]) + (spans[other, 1] - spans[other, 0]) > len(pool):
                    pool, used = _repack(pool, spans)
                start = used
                used = _copy_list(pool, spans, gone, pool, _copy_list(pool, spans, keeper, pool, used))
                spans[keeper, 0], spans[keeper, 1], spans[gone, 1] = start, used, spans[gone, 0]
                depth -= 2
            else:
                chain[depth] = other
                depth += 1

    left = np.flatnonzero(waiting)
    room = np.uint64(0)
    for region in left:
        stamp += 1
        _nearest(_index(region), table, pool, spans, links, stamp, limit)
        room += spans[region, 1] - spans[region, 0]
    live, count = np.empty((2, int(room) // 2), np.int32), 0
    for region in left:
        for slot in range(spans[region, 0], spans[region, 1]):
            if region < pool[slot]:
                live[0, count], live[1, count] = region, pool[slot]
                count += 1
    return live


def merge_by_chains(table: np.ndarray, edges: np.ndarray, held: np.ndarray, limit: int) -> Merged:
    """Merge adjacent regions, cheapest first, while their step is under `limit`. Held ones never merge.

    `edges` is int32 (2, edge), and may hold repeats, loops and -1.
    """
    table, waiting = table.copy(), held.copy()
    parents, steps = np.arange(len(table), dtype=np.int32), np.full(len(table), STEPS, np.int16)
    live = (
        _follow_chains(table, edges, waiting, limit << STEP_SHIFT, parents, steps)
        if len(table)
        else edges[:, :0]
    )
    return Merged(parents, steps, table, waiting, live)
