"""Join the basins of density peaks into clusters, the least separated pair first."""

from typing import NamedTuple

import numpy as np

from hyperswath_kernels.regions import FEATURE_DEVIATION

LEAST_VARIANCE = 0.1 * FEATURE_DEVIATION**2
"""Added to each cluster, so that a slight difference does not look large just because a scene is clean."""
STRAY = 5
"""A point this many times as far from its basin's median as most are does not shape the basin."""


class Joins(NamedTuple):
    """Every join down to one cluster. In each pair, the second cluster becomes part of the first."""

    pairs: np.ndarray  # int64 (join, 2): clusters, each named by its lowest basin
    costs: np.ndarray  # float64 (join,)

    def clusters(self, count: int) -> np.ndarray:
        """The name of each basin's cluster when `count` are left."""
        names = np.arange(len(self.pairs) + 1)
        for kept, absorbed in self.pairs[: len(names) - count]:
            names[names == absorbed] = kept
        return names

    def count_at(self, cost: float) -> int:
        """The number of clusters left before the first join that costs more."""
        return 1 + int(np.sum(np.maximum.accumulate(self.costs) > cost))


def join_basins(points: np.ndarray, basins: np.ndarray) -> Joins:
    """Join the basins, numbered from 0, of `points` (n, d).

    Joining two clusters with shares a and b of the points costs their Fisher separation, the squared gap
    between their means in units of their summed covariances, times sqrt(a b / (a + b)). So a wide cluster
    reaches farther than a tight one, and a small one survives only if it is very distinct.
    """
    members = [points[basins == basin].astype(np.float64) for basin in range(basins.max() + 1)]
    cores = [_without_strays(part) for part in members]
    share = np.array([len(part) for part in members]) / len(points)
    mean = np.array([core.mean(axis=0) for core in cores])
    covariance = np.array([np.atleast_2d(np.cov(core.T, bias=True)) for core in cores])
    # A basin has too few points to be trusted on its own shape.
    pooled = np.tensordot(share, covariance, 1)
    floor = 2 * (pooled + (np.trace(pooled) + LEAST_VARIANCE) / len(pooled) * np.eye(len(pooled)))
    cost = np.full((len(share), len(share)), np.inf)

    def price(one: int, others: np.ndarray) -> None:
        gap = mean[others] - mean[one]
        scaled = np.linalg.solve(covariance[others] + covariance[one] + floor, gap[..., None])[..., 0]
        size = np.sqrt(share[others] * share[one] / (share[others] + share[one]))
        cost[one, others] = cost[others, one] = (gap * scaled).sum(axis=1) * size

    left = np.arange(len(share))
    for basin in range(len(left)):
        price(basin, left[:basin])
    joins = Joins(np.empty((len(left) - 1, 2), np.int64), np.empty(len(left) - 1))
    for step in range(len(joins.costs)):
        a, b = divmod(int(cost.argmin()), len(cost))
        joins.pairs[step], joins.costs[step] = (a, b), cost[a, b]
        part, gap = share[b] / (share[a] + share[b]), mean[b] - mean[a]
        covariance[a] += part * (covariance[b] - covariance[a] + (1 - part) * np.outer(gap, gap))
        mean[a] += part * gap
        share[a] += share[b]
        left = left[left != b]
        cost[b] = cost[:, b] = np.inf
        price(a, left[left != a])
    return joins


def _without_strays(points: np.ndarray) -> np.ndarray:
    """A few hot pixels would otherwise stretch a basin's covariance across the whole scene's range."""
    distance = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return points[distance <= STRAY * np.quantile(distance, 0.75)]
