import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperswath_kernels.neighbours import nearest


def squared_distances(queries, points):
    return ((queries[:, None].astype(np.int64) - points[None]) ** 2).sum(axis=2)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    dimensions=st.sampled_from([1, 2, 5, 120]),
    extent=st.sampled_from([1, 4, 8191]),
    count=st.integers(1, 80),
    size=st.sampled_from([1, 63, 64, 65, 129, 700]),
)
def test_neighbours_are_those_of_a_full_sort(seed, dimensions, extent, count, size):
    random = np.random.default_rng(seed)
    queries, points = (random.integers(-extent, extent + 1, (n, dimensions), np.int16) for n in (30, size))
    count = min(count, size)
    found = nearest(queries, points, count)
    squared = squared_distances(queries, points)
    np.testing.assert_array_equal(found.index, np.argsort(squared, axis=1, kind="stable")[:, :count])
    np.testing.assert_array_equal(found.squared_distance, np.sort(squared, axis=1)[:, :count])


def test_distances_differing_by_one_are_told_apart_at_the_largest_values():
    query = np.full((1, 120), -8191, np.int16)
    points = np.full((2, 120), 8191, np.int16)
    points[:, 0] = -8190, -8191
    found = nearest(query, points, 2)
    assert found.index.tolist() == [[1, 0]]
    assert found.squared_distance.tolist() == [[119 * 16382**2, 119 * 16382**2 + 1]]


def test_a_query_sees_only_points_ranked_below_its_limit():
    points = np.array([[0], [10], [20]], np.int16)
    found = nearest(points, points, 2, rank=np.array([2, 0, 1]), below=np.array([2, 0, 1]))
    assert found.index.tolist() == [[1, 2], [-1, -1], [1, -1]]
    assert found.squared_distance.tolist() == [[100, 400], [-1, -1], [100, -1]]


@pytest.mark.parametrize(
    "points", [np.zeros((3, 2)), np.zeros(3, int), np.full((3, 2), -8192), np.zeros((3, 121), int)]
)
def test_points_whose_distances_might_be_inexact_are_refused(points):
    with pytest.raises(ValueError, match="points"):
        nearest(points, points)
