import math
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from hyperswath_kernels.density_peaks import density_peaks


def squared(a, b):
    return sum((x - y) ** 2 for x, y in zip(a, b, strict=True))


def reference_density(points, count):
    """The definition, point by point: {distinct point: density}."""
    copies = Counter(points)
    near = {p: sorted((squared(p, q), q) for q in copies if q != p)[:count] for p in copies}
    logs = [math.log(row[-1][0] / d) / 2 for row in near.values() for d, _ in row[:-1]]
    inverse_dimension = min(1, max(1 / 64, sum(logs) / max(1, len(logs))))
    density = {}
    for p, row in near.items():
        variance = sum(d for d, _ in row) / (len(row) + copies[p] - 1)
        mass = copies[p] + sum(copies[q] * math.exp(-d / variance / 2) for d, q in row)
        density[p] = mass**inverse_dimension / math.sqrt(variance)
    return density


def reference_clusters(density, clusters):
    """{distinct point: (delta, parent, centre)}, by comparing every pair."""
    order = sorted(density, key=lambda p: (-density[p], p))
    link = {p: min((squared(p, q), q) for q in order[:i]) for i, p in enumerate(order) if i}
    product = sorted(order[1:], key=lambda p: -density[p] * math.sqrt(link[p][0]))
    link[order[0]] = (max(squared(order[0], q) for q in order), order[0])
    centre = {p: p for p in [order[0], *product][:clusters]}
    for p in order:
        centre.setdefault(p, centre.get(link[p][1]))
    return {p: (math.sqrt(link[p][0]), link[p][1], centre[p]) for p in order}


def blobs(seed, count, dimensions, size=300):
    """Well-separated Gaussian blobs of unequal sizes and spreads, and the blob of each point."""
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(count), random.integers(size // 2, size * 2, count))
    middles = random.normal(0, 100, (count, dimensions))
    middles[:, 0] = 1500 * np.arange(count) - 4000
    spread = random.uniform(40, 120, count)[truth, None]
    return (middles[truth] + spread * random.normal(size=(len(truth), dimensions))).astype(np.int16), truth


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    size=st.integers(3, 90),
    dimensions=st.sampled_from([1, 2, 3, 12, 64]),
    spread=st.sampled_from([1, 5, 500, 20000]),
    clusters=st.integers(1, 20),
    count=st.integers(1, 12),
)
def test_matches_brute_force(seed, size, dimensions, spread, clusters, count):
    """Small spreads give duplicates and ties; the largest saturates."""
    points = np.random.default_rng(seed).normal(0, spread, (size, dimensions))
    points = points.clip(-8191, 8191).astype(np.int16)
    points[0, 0], points[1, 0] = 1, 0
    rows = [tuple(row) for row in points.tolist()]
    found = density_peaks(points, clusters=clusters, neighbours=count)

    density = reference_density(rows, count)
    np.testing.assert_allclose(found.density, [density[row] for row in rows], rtol=1e-10)
    # Densities that tie in exact arithmetic may round either way, so the order is taken from the result.
    expected = reference_clusters(dict(zip(rows, found.density, strict=True)), clusters)
    assert len(found.centres) == min(clusters, len(expected))
    for i, row in enumerate(rows):
        delta, parent, centre = expected[row]
        if rows.index(row) < i:
            delta, parent = 0, row
        assert (found.delta[i], found.parent[i]) == (delta, rows.index(parent))
        assert found.centres[found.labels[i]] == rows.index(centre)


@pytest.mark.parametrize("dimensions", [1, 2, 12, 40])
@pytest.mark.parametrize("count", [1, 2, 6])
def test_finds_the_number_of_blobs(count, dimensions):
    points, truth = blobs(count, count, dimensions)
    found = density_peaks(points)
    assert len(found.centres) == count
    assert adjusted_rand_score(truth, found.labels) > 0.99


def test_follows_curved_clusters():
    random = np.random.default_rng(0)
    angle, truth = random.normal(0, 0.7, 2000), np.arange(2000) % 2
    radius = 2000 + 1500 * truth + random.normal(0, 100, 2000)
    points = (radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]).astype(np.int16)
    assert adjusted_rand_score(truth, density_peaks(points).labels) > 0.97


def test_a_saturated_heap_is_one_cluster_and_leaves_the_others_alone():
    points, truth = blobs(0, 3, 4)
    found = density_peaks(np.vstack([points, np.full((5000, 4), 8191, np.int16)]))
    assert adjusted_rand_score(np.r_[truth, np.full(5000, 3)], found.labels) == 1


@pytest.mark.parametrize("size", [1, 500])
@pytest.mark.parametrize("clusters", [None, 16])
def test_constant_points_are_one_cluster(size, clusters):
    found = density_peaks(np.full((size, 3), 7, np.int32), clusters=clusters)
    assert found.centres.tolist() == [0]
    assert found.labels.tolist() == [0] * size
    assert np.isfinite(found.density).all() and not found.delta.any()


def test_the_order_of_the_rows_does_not_matter():
    random = np.random.default_rng(0)
    points = random.integers(0, 12, (1500, 3), np.int16)
    order = random.permutation(len(points))
    shuffled = density_peaks(points[order], clusters=9)
    np.testing.assert_array_equal(shuffled.labels, density_peaks(points, clusters=9).labels[order])


def test_memory_is_far_below_a_distance_matrix():
    points, _ = blobs(0, 6, 3, size=1500)
    density_peaks(points[:50])
    tracemalloc.start()
    density_peaks(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(points) ** 2 / 2  # a sixteenth of the matrix


@pytest.mark.parametrize(("size", "clusters"), [(0, None), (5, 0)])
def test_nothing_to_find_is_refused(size, clusters):
    with pytest.raises(ValueError, match="cannot find"):
        density_peaks(np.zeros((size, 2), np.int16), clusters=clusters)
