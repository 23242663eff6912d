"""Merging on a CPU, by following chains of nearest neighbours, which keeps the work in cache."""

from typing import NamedTuple

import numpy as np

from hyperswath_kernels.compile import cpu_loop, cpu_only, formula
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


@cpu_loop
def _repack(pool: np.ndarray, spans: np.ndarray, packed: np.ndarray) -> np.uint64:
    """Move the live lists to the front of a new pool. They never fill more than half of it."""
    used = np.uint64(0)
    for region in range(len(spans)):
        start, used = used, _copy_list(pool, spans, region, packed, used)
        spans[region, 0], spans[region, 1] = start, used
    return used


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


class _Lists(NamedTuple):
    pool: np.ndarray
    spans: np.ndarray
    links: np.ndarray  # for each region, a shortcut towards its root, and the last scan that met it
    counters: np.ndarray  # the pool's slots in use, and the scans made


@cpu_loop
def _follow_chains(state: Merged, lists: _Lists, chain: np.ndarray, limit: int, start: int) -> int:
    """Settle each region from `start` on. Returns the one at which the pool ran out, or -1."""
    parents, steps, table, waiting, _ = state
    pool, spans, links, counters = lists
    for seed in range(start, len(table)):
        depth = 0
        while not waiting[seed] and spans[seed, 0] != spans[seed, 1]:
            if depth == 0:
                chain[0], depth = seed, 1
            top = chain[depth - 1]
            counters[1] += _ONE
            other, key = _nearest(top, table, pool, spans, links, _index(counters[1]), limit)
            if key >= limit:
                depth -= 1
            elif waiting[other]:
                # Its key to a region that stays as it is stays the cheapest, so the whole chain must wait.
                for link in range(depth):
                    waiting[chain[link]] = True
            elif depth > 1 and other == chain[depth - 2]:
                keeper, gone, used = min(top, other), max(top, other), counters[0]
                if used + (spans[top, 1] - spans[top, 0]) + (spans[other, 1] - spans[other, 0]) > len(pool):
                    return seed
                absorb(table, parents, steps, keeper, gone, key)
                links[gone, 0] = keeper
                counters[0] = _copy_list(pool, spans, gone, pool, _copy_list(pool, spans, keeper, pool, used))
                spans[keeper, 0], spans[keeper, 1], spans[gone, 1] = used, counters[0], spans[gone, 0]
                depth -= 2
            else:
                chain[depth] = other
                depth += 1
    return -1


@cpu_only
def _live_edges(table: np.ndarray, waiting: np.ndarray, lists: _Lists, limit: int) -> np.ndarray:
    pool, spans, links, counters = lists
    left = np.flatnonzero(waiting)
    ends = np.uint64(0)
    for region in left:
        counters[1] += _ONE
        _nearest(_index(region), table, pool, spans, links, _index(counters[1]), limit)
        ends += spans[region, 1] - spans[region, 0]
    live, count = np.empty((2, int(ends) // 2), np.int32), 0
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
    regions, limit = len(table), limit << STEP_SHIFT
    parents, steps = np.arange(regions, dtype=np.int32), np.full(regions, STEPS, np.int16)
    state = Merged(parents, steps, table.copy(), held.copy(), np.empty((2, 0), np.int32))
    if not regions:
        return state
    pool, spans = _list_neighbours(regions, edges)
    links = np.zeros((regions, 2), np.uint32)
    links[:, 0] = parents
    lists = _Lists(pool, spans, links, np.array([spans[-1, 1], 0], np.uint64))
    chain, seed = np.empty(regions, np.uint32), 0
    while (seed := _follow_chains(state, lists, chain, limit, seed)) >= 0:
        packed = np.empty_like(lists.pool)
        lists.counters[0] = _repack(lists.pool, spans, packed)
        lists = lists._replace(pool=packed)
    return state._replace(edges=_live_edges(state.table, state.waiting, lists, limit))
