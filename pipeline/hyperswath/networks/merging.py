"""CPIDM's last step: merge adjacent regions of the network's map, the most similar first.

Each pixel takes its cluster's mean spectrum, and the segmenter merges that picture, exactly across tiles.
Each region then takes the cluster nearest to its mean, so a speck gives way to similar cover around it.
"""

from typing import Any, NamedTuple

import numpy as np

from hyperswath.clustering.assignment import write_clusters
from hyperswath.clustering.description import Description
from hyperswath.clustering.fit import Clusters
from hyperswath.runtime.run import Run
from hyperswath.scene import Grid, Scene
from hyperswath.segmentation.stitching import segment_tiles
from hyperswath.store.scratch import Scratch
from hyperswath.store.tiling import Tiling, Window
from hyperswath_kernels.compile import Array, namespace
from hyperswath_kernels.descriptors import METRIC_UNIT
from hyperswath_kernels.features import FEATURE_LIMIT, MISSING

STAGE = "redraw"
"""Its records hold each tile's `clusters`, uint8 from 0, with `MISSING` for no data."""
LIMIT = 172
"""The step at which merging stops: the price of about 1,200 like pixels."""
_CLOSEST = 300
"""The distance between the two most similar clusters. At that limit, specks of about 15 pixels give way."""


class _Map(NamedTuple):
    """The network's map, read as a scene of one band."""

    grid: Grid
    tiling: Tiling
    scratch: Scratch

    def read(self, window: Window) -> np.ndarray:
        clusters = np.full(window.shape, MISSING, np.uint8)
        for tile in self.tiling.covering(window):
            if self.scratch.has(f"{STAGE}/{tile}"):
                whole = self.tiling.window(tile)
                part = whole.overlap(window)
                stored = self.scratch.load(f"{STAGE}/{tile}")["clusters"]
                clusters[part.within(window)] = stored[part.within(whole)]
        return np.where(clusters == MISSING, np.float32(np.nan), clusters)[None]


class _Spectra(NamedTuple):
    """Serves as that scene's fit."""

    table: np.ndarray  # int16 (feature, cluster up to MISSING)

    @property
    def features(self) -> int:
        return len(self.table)

    def apply(self, pixels: Array) -> tuple[Array, Array]:
        xp = namespace(pixels)
        clusters = xp.where(xp.isnan(pixels[0]), MISSING, pixels[0]).astype(np.uint8)
        return xp.asarray(self.table).take(clusters, axis=1), clusters


def write_merged(run: Run, scene: Scene, clusters: Clusters) -> np.ndarray:
    """Fill the `cluster` layer from the records of `STAGE`, and return the pixels in each cluster."""
    codes = np.arange(1, clusters.total + 1, dtype=np.uint8)
    means = np.stack([clusters.exemplars[clusters.codes == code].mean(axis=0) for code in codes])
    means -= means.mean(axis=0)
    gaps = np.linalg.norm(means[:, None] - means, axis=-1)
    scale = min(
        _CLOSEST / gaps[gaps > 0].min(initial=FEATURE_LIMIT), FEATURE_LIMIT / max(np.abs(means).max(), 1)
    )
    means = np.rint(means * scale).astype(np.int16)

    picture: Any = _Map(scene.grid, run.tiling, run.scratch)
    spectra: Any = _Spectra(np.pad(means.T, ((0, 0), (0, MISSING + 1 - len(means)))))
    tree = segment_tiles(run, picture, spectra, [LIMIT], name="merge")
    regions = Description(tree, np.eye(spectra.features) * METRIC_UNIT, 1)
    return write_clusters(run, regions, clusters._replace(exemplars=means, codes=codes))
