"""Settle a region graph as far as its open borders allow, and stitch what is left to its neighbours'."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hyperswath_kernels.buckets import merge_in_buckets
from hyperswath_kernels.compile import Array, namespace
from hyperswath_kernels.components import number_sets, unite_pairs
from hyperswath_kernels.regions import FIRST, PIXELS, STEPS, contract
from hyperswath_kernels.rounds import merge_in_rounds


class Graph(NamedTuple):
    """The regions of a rectangle, in order of their first pixels.

    A side has one int32 for each of its pixels: twice the pixel's region, plus 1 if the pixel links to the
    one beyond; or -1 if either has no data, as along the edge of the scene.
    """

    table: Array  # int64 (region, column), as `regions` lays it out
    edges: Array  # int32 (2, edge); repeats, loops and -1 are ignored
    top: Array
    bottom: Array
    left: Array
    right: Array

    @property
    def sides(self) -> tuple[Array, ...]:
        return self[2:]


class Level(NamedTuple):
    """The segments of a rectangle at one scale, as far as the rectangle can tell."""

    members: Array  # int32: the row here of each row of the next finer level, or of each input region
    table: Array
    passed: Array  # int32: each row's region in the graph that is passed up, or -1 if the row is final


class Settled(NamedTuple):
    levels: list[Level]
    rest: Graph  # what has to wait for the neighbours
    merges: Array  # int64 (STEPS,): how many merges were made at each step


def _renumber(side: Array, numbers: Array, offset: int = 0) -> Array:
    side, known = side.copy(), side >= 0
    side[known] = numbers[(side[known] >> 1) + offset] * 2 + (side[known] & 1)
    return side


def settle(graph: Graph, limits: Sequence[int]) -> Settled:
    """Merge all that is safe to, holding the regions on the sides, and cut a level at each rising limit."""
    xp = namespace(graph.table)
    regions = xp.arange(len(graph.table), dtype=np.int32)
    held = xp.zeros(len(regions), bool)
    for side in graph.sides:
        held[side[side >= 0] >> 1] = True
    merge = merge_in_buckets if xp is np else merge_in_rounds
    merged = merge(graph.table, graph.edges, held, limits[-1])
    passed = xp.where(merged.waiting, xp.cumsum(merged.waiting, dtype=np.int32) - 1, np.int32(-1))

    levels, table, roots = [], graph.table, regions
    for limit in limits:
        numbers = xp.where(merged.steps < limit, merged.parents, regions)
        count = number_sets(numbers)
        members, roots = numbers[roots], xp.flatnonzero(merged.steps >= limit)
        table = contract(table, members, count)
        # A segment that is only part of a waiting region was closed off by a merge above this limit.
        whole = table[:, PIXELS] == merged.table[roots, PIXELS]
        levels.append(Level(members, table, xp.where(whole, passed[roots], np.int32(-1))))

    sides = (_renumber(side, passed) for side in graph.sides)
    rest = Graph(merged.table[merged.waiting], passed[merged.edges], *sides)
    steps = xp.concatenate([merged.steps, xp.full(1, STEPS, np.int16)])  # CuPy counts no empty array
    return Settled(levels, rest, xp.bincount(steps)[:STEPS])


def stitch(parts: Sequence[Sequence[Graph]], *, ring: bool) -> tuple[np.ndarray, Graph]:
    """Join rows of adjacent graphs on the CPU. With `ring`, the right side meets the left.

    Returns the new region of each old one, the parts taken in raster order, and the joined graph.
    """
    flat = [part for row in parts for part in row]
    table = np.concatenate([part.table for part in flat])
    order = np.argsort(table[:, FIRST], kind="stable")
    ranks = np.empty(len(table), np.int32)
    ranks[order] = np.arange(len(table))
    starts = np.cumsum([0] + [len(part.table) for part in flat[:-1]])
    edges = [ranks[part.edges + start] for part, start in zip(flat, starts, strict=True)]
    moved = [
        [_renumber(side, ranks, start) for side in part.sides]
        for part, start in zip(flat, starts, strict=True)
    ]
    columns = len(parts[0])

    def line(side: int, along: slice) -> np.ndarray:
        return np.concatenate([sides[side] for sides in moved[along]])

    tops, bottoms = (
        [line(s, np.s_[at : at + columns]) for at in range(0, len(flat), columns)] for s in (0, 1)
    )
    lefts, rights = ([line(s, np.s_[at::columns]) for at in range(columns)] for s in (2, 3))
    seams = [*zip(bottoms[:-1], tops[1:], strict=True), *zip(rights[:-1], lefts[1:], strict=True)]
    outer = [tops[0], bottoms[-1], lefts[0], rights[-1]]
    if ring:
        seams.append((rights[-1], lefts[0]))
        outer[2:] = [np.full_like(lefts[0], -1)] * 2

    facing = np.concatenate([np.empty((2, 0), np.int32), *map(np.stack, seams)], axis=1)
    facing = facing[:, (facing >= 0).all(axis=0)]
    links = np.ascontiguousarray(facing[:, (facing & 1).any(axis=0)] >> 1)
    numbers = np.arange(len(table), dtype=np.int32)
    unite_pairs(numbers, links)
    count = number_sets(numbers)
    members = numbers[ranks]
    joined = np.ascontiguousarray(numbers[np.concatenate([*edges, facing >> 1], axis=1)])
    return members, Graph(
        contract(table, members, count), joined, *(_renumber(side, numbers) for side in outer)
    )
