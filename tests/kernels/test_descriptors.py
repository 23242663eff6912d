import numpy as np

from hyperswath_kernels.descriptors import METRIC_UNIT, blend_levels, in_metric


def test_a_coarser_segment_counts_fully_when_near_half_at_the_reach_and_not_when_far():
    points = np.array([[0, 0], [6, 8], [180, 240], [3000, 4000]], np.int16)
    rows = np.array([[0, 0, 0], [1, 2, 3]])
    assert blend_levels(points, rows, 300**2).tolist() == [[3, 4], [60, 80], [0, 0]]


def test_points_are_rounded_and_kept_in_range():
    metric = METRIC_UNIT * np.array([[2, 0.25], [0, 1]])
    assert in_metric(np.array([[10.6, -20.2], [-8000, 0]]), metric).tolist() == [[22, -17], [-8191, -2000]]
