"""Cluster the sampled points: find more density peaks than clusters, then join their basins."""

from typing import NamedTuple

import numpy as np

from hyperswath.clustering.joining import join_basins
from hyperswath_kernels.compile import Array, to_host
from hyperswath_kernels.density_peaks import density_peaks

MOST_CLUSTERS = 255
LEAST_PEAKS = 32
NEIGHBOURS = 10
DEAREST_JOIN = 0.8
"""Where joining stops when no number of clusters is given."""


class Clusters(NamedTuple):
    """The distinct sampled points, their decision graph and their clusters."""

    exemplars: np.ndarray  # int16 (exemplar, feature)
    codes: np.ndarray  # uint8 (exemplar,): clusters from 1, the largest in the sample first
    density: np.ndarray
    delta: np.ndarray
    peaks: np.ndarray  # the exemplars that are peaks, the most marked first
    costs: np.ndarray  # of every join from all the peaks down to one cluster

    @property
    def total(self) -> int:
        return int(self.codes.max())


def fit_clusters(points: Array, count: int | None) -> Clusters:
    """Divide integer `points` (n, d), on either device, into `count` clusters or as many as stand apart.

    There are fewer than `count` only if there are fewer distinct points.
    """
    found = density_peaks(points, clusters=max(LEAST_PEAKS, 2 * (count or 0)), neighbours=NEIGHBOURS)
    points = to_host(points)
    joins = join_basins(points, found.labels)
    names = joins.clusters(min(count or joins.count_at(DEAREST_JOIN), len(found.centres)))[found.labels]
    codes = 1 + np.argsort(np.argsort(-np.bincount(names), kind="stable"))[names]
    kept = np.unique(points, axis=0, return_index=True)[1]
    kept.sort()
    peaks = np.searchsorted(kept, found.centres)
    return Clusters(
        points[kept], codes[kept].astype(np.uint8), found.density[kept], found.delta[kept], peaks, joins.costs
    )
