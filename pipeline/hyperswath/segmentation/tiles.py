"""Segment one window of a scene as far as is possible without its neighbours."""

from collections.abc import Sequence

import numpy as np

from hyperswath.runtime.devices import namespace
from hyperswath.scene import Scene
from hyperswath.segmentation.fit import MOST_FEATURES, Fit
from hyperswath.store.tiling import Window
from hyperswath_kernels.atoms import find_atoms
from hyperswath_kernels.compile import Array
from hyperswath_kernels.features import MISSING
from hyperswath_kernels.graph import Settled, settle
from hyperswath_kernels.regions import PIXELS


def pixel_bytes(bands: int) -> int:
    """An upper bound on the memory that a tile's tasks need for each of its pixels."""
    return 10 * bands + 14 * min(bands, MOST_FEATURES) + 160


def settle_window(
    scene: Scene, fit: Fit, window: Window, limits: Sequence[int], device: str, *, alone: bool = False
) -> tuple[Array, Settled] | None:
    """A window's atoms and what became of them, on the device; None if it has no data.

    With `alone`, the window is treated as a whole scene, so nothing waits for a neighbour.
    """
    xp = namespace(device)
    width = scene.grid.shape[1]
    framed = Window(window.top - 1, window.left - 1, window.bottom + 1, window.right + 1)
    readable = window if alone else window.grown(1, scene.grid.shape)
    pixels = scene.read(readable)
    if all(np.isnan(band).all() for band in pixels[:, *window.within(readable)]):
        return None

    features = xp.zeros((fit.features, *framed.shape), np.int16)
    clusters = xp.full(framed.shape, MISSING, np.uint8)
    rows, columns = readable.within(framed)
    features[:, rows, columns], clusters[rows, columns] = fit.apply(xp.asarray(pixels))
    del pixels
    if scene.grid.wraps and not alone:
        for beyond, halo, column in ((framed.left < 0, 0, width - 1), (framed.right > width, -1, 0)):
            if beyond:
                line = scene.read(readable._replace(left=column, right=column + 1))[:, :, 0]
                features[:, rows, halo], clusters[rows, halo] = fit.apply(xp.asarray(line))

    places = (
        xp.arange(framed.top, framed.bottom)[:, None] * width + xp.arange(framed.left, framed.right) % width
    )
    atoms, graph = find_atoms(features, clusters, places)
    del features, places
    settled = settle(graph, limits)
    settled.merges[0] += graph.table[:, PIXELS].sum() - len(graph.table)
    return atoms, settled
