"""Cluster the sampled points: find more density peaks than clusters, then join their basins."""

from typing import NamedTuple

import numpy as np

from hyperswath.clustering.joining import join_basins
from hyperswath.runtime.devices import namespace
from hyperswath.runtime.run import Run
from hyperswath_kernels.density_peaks import density_peaks

MOST_CLUSTERS = 255
LEAST_PEAKS = 32
NEIGHBOURS = 10
DEAREST_JOIN = 0.5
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


def fit_clusters(run: Run, points: np.ndarray, count: int | None) -> Clusters:
    """Divide integer `points` (n, d) into `count` clusters or as many as stand apart.

    There are fewer than `count` only if there are fewer distinct points.
    """
    record = run.once(
        "clusters", lambda: run.map("clusters", _fit, (points, count), [run.device])[0]._asdict()
    )
    return Clusters(**record)


def _fit(sample: tuple[np.ndarray, int | None], device: str) -> Clusters:
    points, count = sample
    wanted = max(LEAST_PEAKS, 2 * (count or 0))
    found = density_peaks(namespace(device).asarray(points), clusters=wanted, neighbours=NEIGHBOURS)
    joins = join_basins(points, found.labels)
    names = joins.clusters(min(count or joins.count_at(DEAREST_JOIN), len(found.centres)))[found.labels]
    codes = 1 + np.argsort(np.argsort(-np.bincount(names), kind="stable"))[names]
    kept = np.sort(np.unique(points, axis=0, return_index=True)[1])
    peaks = np.searchsorted(kept, found.centres)
    return Clusters(
        points[kept], codes[kept].astype(np.uint8), found.density[kept], found.delta[kept], peaks, joins.costs
    )
