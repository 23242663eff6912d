"""Merging on a CPU: edges wait in one bucket a step, and are priced again only when their turn comes.

Keys only grow, so the step at which an edge was filed stays a lower bound. The buckets are emptied in order,
each in rounds of mutually cheapest pairs. Runs of regions that fit the cache go first, with their borders
held just as a tile's are.
"""

from typing import NamedTuple

import numpy as np

from hyperswath_kernels.compile import Int, cpu_loop, formula
from hyperswath_kernels.regions import NEVER, STEPS, Merged, absorb, full_key, pair_step

RUN_BITS = 16
"""A run has two to this power of regions."""
_PAGE_BITS = 8
_PAGE = 1 << _PAGE_BITS
_SEEN_BITS = 16
_LEFT_OVER = STEPS
"""The bucket of edges between waiting regions. After it comes one bucket for each run."""

# Unsigned indices spare Numba its check for negative ones.
_region, _word = np.uint32, np.uint64
_ONE, _HALF, _SPREAD = _word(1), _word(32), _word(0x9E3779B97F4A7C15)


class _Buckets(NamedTuple):
    """Lists of edges in pages of one pool. An edge is its two regions in one uint64."""

    pool: np.ndarray
    ends: np.ndarray  # each bucket's next slot
    earlier: np.ndarray  # each page's predecessor in its bucket or among the free pages, or -1
    free: np.ndarray  # (1,): the first free page


class _Work(NamedTuple):
    edges: np.ndarray  # those of the bucket in hand
    seen: np.ndarray  # a hash table that catches most repeats among them
    roots: np.ndarray  # for each region, a shortcut towards the one that it has become part of
    cheapest: np.ndarray  # each region's least key in this round, and the neighbour that has it
    partners: np.ndarray


@formula
def _edge(a: Int, b: Int) -> np.uint64:
    return (_word(_region(min(a, b))) << _HALF) | _word(_region(max(a, b)))


@formula
def _ends(edge: np.uint64) -> tuple[np.uint32, np.uint32]:
    return _region(edge >> _HALF), _region(edge)


@formula
def _file(buckets: _Buckets, bucket: Int, edge: np.uint64) -> None:
    slot = buckets.ends[_word(bucket)]
    buckets.pool[_word(slot)] = edge
    slot += 1
    if slot % _PAGE == 0:
        page = buckets.free[0]
        buckets.free[0], buckets.earlier[page] = buckets.earlier[page], (slot - 1) >> _PAGE_BITS
        slot = page << _PAGE_BITS
    buckets.ends[_word(bucket)] = slot


@cpu_loop
def _take(buckets: _Buckets, bucket: Int, edges: np.ndarray) -> Int:
    """Empty a bucket into `edges`, and count them."""
    last, filled, count = buckets.ends[bucket] >> _PAGE_BITS, buckets.ends[bucket] % _PAGE, 0
    page = last
    while page >= 0:
        for slot in range(filled):
            edges[_word(count + slot)] = buckets.pool[_word((page << _PAGE_BITS) + slot)]
        count, filled, following = count + filled, _PAGE, buckets.earlier[page]
        if page != last:
            buckets.earlier[page], buckets.free[0] = buckets.free[0], page
        page = following
    buckets.ends[bucket], buckets.earlier[last] = last << _PAGE_BITS, -1
    return count


@formula
def _root(roots: np.ndarray, region: Int) -> Int:
    root = roots[roots[region]]
    while roots[root] != root:
        root = roots[root]
    roots[region] = root
    return root


@cpu_loop
def _refresh(work: _Work, count: Int) -> Int:
    """Point the edges at today's regions, and drop loops and repeats. No branch here depends on the data."""
    edges, seen, kept, bits = work.edges, work.seen, _word(0), 4
    while bits < _SEEN_BITS and 1 << bits < 2 * count:
        bits += 1
    for slot in range(1 << bits):
        seen[slot] = 0
    for i in range(count):
        a, b = _ends(edges[i])
        a, b = _root(work.roots, a), _root(work.roots, b)
        edge = edges[kept] = _edge(a, b)
        place = (edge * _SPREAD) >> _word(64 - bits)
        kept += _word((a != b) & (seen[place] != edge))
        seen[place] = edge
    return np.int64(kept)


@formula
def _offer(work: _Work, region: Int, other: Int, key: Int) -> None:
    best, partner = work.cheapest[region], work.partners[region]
    work.partners[region] = other if (key < best) | ((key == best) & (other < partner)) else partner
    work.cheapest[region] = min(best, key)


@cpu_loop
def _price(state: Merged, buckets: _Buckets, work: _Work, count: Int, step: Int, limit: Int) -> Int:
    """Keep the edges that are at this step, and file the others."""
    kept = _word(0)
    for i in range(count):
        edge = work.edges[i]
        a, b = _ends(edge)
        found = pair_step(state.table, a, b)
        if found < limit:
            found = _LEFT_OVER if state.waiting[a] & state.waiting[b] else found
            if found != step:
                _file(buckets, found, edge)
            else:
                key = full_key(state.table, a, b, step)
                _offer(work, a, b, key)
                _offer(work, b, a, key)
                work.edges[kept] = edge
                kept += _ONE
    return np.int64(kept)


@cpu_loop
def _merge_mutual(state: Merged, work: _Work, count: Int) -> Int:
    """Merge along the edges that are the cheapest of both their ends, and keep the others."""
    waiting, cheapest, partners, kept = state.waiting, work.cheapest, work.partners, _word(0)
    for i in range(count):
        edge = work.edges[i]
        a, b = _ends(edge)
        for_a, for_b = partners[a] == b, partners[b] == a
        if for_a & for_b & ~(waiting[a] | waiting[b]):
            absorb(state.table, state.parents, state.steps, a, b, cheapest[a])
            work.roots[b] = a
        else:
            # The key to a region that stays as it is stays the cheapest, so this one must wait too.
            waiting[a] |= for_a & waiting[b]
            waiting[b] |= for_b & waiting[a]
            work.edges[kept] = edge
            kept += _ONE
        cheapest[a], partners[a] = (NEVER, a) if for_a else (cheapest[a], partners[a])
        cheapest[b], partners[b] = (NEVER, b) if for_b else (cheapest[b], partners[b])
    return np.int64(kept)


@cpu_loop
def _drain(state: Merged, buckets: _Buckets, work: _Work, source: Int, limit: Int) -> None:
    """Merge along one bucket's edges until each is gone, over the limit or left over."""
    for step in range(limit):
        count = _take(buckets, step if step else source, work.edges)  # no cost is as low as step 0
        while count:
            count = _merge_mutual(
                state, work, _price(state, buckets, work, _refresh(work, count), step, limit)
            )


@cpu_loop
def _file_by_run(
    edges: np.ndarray, buckets: _Buckets, spare: np.ndarray, waiting: np.ndarray, run_bits: Int
) -> None:
    for start in range(0, edges.shape[1], len(spare)):
        count = _word(0)
        for e in range(_word(start), _word(min(start + len(spare), edges.shape[1]))):
            a, b = edges[0, e], edges[1, e]
            spare[count] = _edge(a, b)
            count += _word((a != b) & ((a | b) >= 0))
        for edge in spare[:count]:
            a, b = _ends(edge)
            if a >> run_bits == b >> run_bits:
                _file(buckets, _LEFT_OVER + 1 + (a >> run_bits), edge)
            else:
                _file(buckets, _LEFT_OVER, edge)
                waiting[a] = waiting[b] = True


def merge_in_buckets(table: np.ndarray, edges: np.ndarray, held: np.ndarray, limit: int) -> Merged:
    """Merge adjacent regions, cheapest first, while their step is under `limit`. Held ones never merge.

    `edges` is int32 (2, edge), and may hold repeats, loops and -1.
    """
    regions = len(table)
    parents, runs = np.arange(regions, dtype=np.int32), -(-regions >> RUN_BITS)
    state = Merged(parents, np.full(regions, STEPS, np.int16), table.copy(), held.copy(), edges)

    lists = _LEFT_OVER + 1 + runs
    earlier = np.arange(1, lists + edges.shape[1] // _PAGE + 2)
    earlier[:lists] = -1
    buckets = _Buckets(
        np.empty(len(earlier) * _PAGE, _word), np.arange(lists) * _PAGE, earlier, np.array([lists])
    )
    own = parents.astype(_region)
    seen = np.empty(1 << _SEEN_BITS, _word)
    work = _Work(np.empty(edges.shape[1], _word), seen, own, np.full(regions, NEVER), own.copy())

    _file_by_run(edges, buckets, seen[:4096], state.waiting, RUN_BITS)
    for run in range(runs):
        _drain(state, buckets, work, _LEFT_OVER + 1 + run, limit)
    if runs > 1:
        state.waiting[:] = held
        _drain(state, buckets, work, _LEFT_OVER, limit)
    left = work.edges[: _refresh(work, _take(buckets, _LEFT_OVER, work.edges))]
    return state._replace(edges=np.stack([left >> _HALF, left]).astype(np.int32))
