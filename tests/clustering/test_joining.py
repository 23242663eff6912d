from itertools import combinations

import numpy as np
import pytest

from hyperswath.clustering.joining import LEAST_VARIANCE, Joins, join_basins


@pytest.mark.parametrize("dimensions", [1, 4])
def test_joins_match_costs_recomputed_from_the_points(dimensions):
    random = np.random.default_rng(dimensions)
    basins = np.repeat(np.arange(9), random.integers(30, 200, 9))
    spread = random.uniform(20, 300, (9, dimensions))[basins]
    points = random.normal(0, 500, (9, dimensions))[basins] + spread * random.uniform(-1, 1, spread.shape)
    joins = join_basins(points, basins)

    def covariance(members):
        return np.atleast_2d(np.cov(points[members].T, bias=True))

    pooled = sum(np.mean(basins == basin) * covariance(basins == basin) for basin in range(9))
    added = pooled + np.eye(dimensions) * (np.trace(pooled) + LEAST_VARIANCE) / dimensions

    def cost(a, b):
        gap = points[a].mean(axis=0) - points[b].mean(axis=0)
        fisher = gap @ np.linalg.inv(covariance(a) + covariance(b) + 2 * added) @ gap
        return fisher * (1 / a.mean() + 1 / b.mean()) ** -0.5

    names = basins.copy()
    for step in range(8):
        least, a, b = min((cost(names == a, names == b), a, b) for a, b in combinations(np.unique(names), 2))
        names[names == b] = a
        assert joins.costs[step] == pytest.approx(least)
        np.testing.assert_array_equal(joins.clusters(8 - step)[basins], names)


def test_a_few_wild_points_barely_change_the_cost():
    random = np.random.default_rng(0)
    basins = np.arange(1000) % 2
    points = random.normal(300 * basins[:, None], 50, (1000, 3))
    clean = join_basins(points, basins).costs
    points[:4] = 8000
    assert join_basins(points, basins).costs == pytest.approx(clean, rel=0.02)


@pytest.mark.parametrize(("limit", "count"), [(0.05, 5), (0.5, 4), (0.8, 2), (9, 1)])
def test_joining_stops_at_the_first_cost_over_the_limit(limit, count):
    joins = Joins(np.array([[0, 1], [2, 3], [0, 2], [0, 4]]), np.array([0.1, 0.7, 0.3, 2]))
    assert joins.count_at(limit) == count
