"""`cluster`: a scene to a map of its kinds of cover, without labels."""

import math
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import xarray as xr

from hyperswath.api.options import SceneOptions, split_options
from hyperswath.api.produce import Output, Work, produce
from hyperswath.clustering.assignment import write_clusters
from hyperswath.clustering.description import describe_segments
from hyperswath.clustering.fit import MOST_CLUSTERS, fit_clusters
from hyperswath.errors import InputError
from hyperswath.runtime.run import Run
from hyperswath.scene import Scene, load_scene
from hyperswath.segmentation.tiles import pixel_bytes
from hyperswath.store.locations import Location, absolute, locate
from hyperswath.store.publish import replacing

METHODS = ("density-peaks", "cpidm")


def cluster(
    scene: Any,
    output: Output | None = None,
    *,
    clusters: int | None = None,
    method: str = METHODS[0],
    decision_graph: Output | None = None,
    **options: Unpack[SceneOptions],
) -> xr.Dataset:
    """Group a scene's segments by spectrum, the same for every tile size, scheduler and device.

    `scene` is a path, several paths that hold its bands, or an xarray object. `clusters` is the number
    wanted, up to 255; by default, as many as stand apart. `decision_graph` names a PNG file for the picture
    of the density peaks and of the cost of joining them. The `method` "cpidm" needs torch: a network
    redraws the map, which may then differ in a few pixels between tile sizes and devices.

    The result has `cluster` on (y, x), uint8, numbered from 1 by falling size in the sample, with 0 for no
    data, and the attribute `cluster_pixels`. Without `output` it lives in a temporary store.
    """
    if method not in METHODS:
        raise InputError(f"--method is {method!r}. Pass {' or '.join(METHODS)}.")
    if clusters is not None and not (isinstance(clusters, Integral) and 1 <= clusters <= MOST_CLUSTERS):
        raise InputError(f"--clusters is {clusters!r}. Pass a whole number from 1 to {MOST_CLUSTERS}.")
    if method == "cpidm":
        from hyperswath.networks.self_training import write_refined
    count = None if clusters is None else int(clusters)
    reading, compute = split_options(options)

    def build(run: Run, scene: Scene) -> xr.Dataset:
        description, points = describe_segments(run, scene)
        found = fit_clusters(run, points, count)
        if method == "cpidm" and found.total > 1:
            pixels, *notes = write_refined(run, scene, description, found)
        else:
            pixels, notes = write_clusters(run, description, found), []
        summary = notes + _summary(pixels, count, math.prod(scene.grid.shape))
        if draft:
            from hyperswath.clustering.decision_graph import draw_decision_graph

            draw_decision_graph(found, draft)
            summary.append(f"The decision graph is {decision_graph}.")
        return xr.Dataset(attrs={"summary": summary, "cluster_pixels": pixels.tolist()})

    loaded = load_scene(scene, **reading)
    work = Work("cluster", loaded, {"method": method, "clusters": count}, pixel_bytes(len(loaded.bands)))
    with _graph_draft(decision_graph, output, compute.overwrite, loaded.paths) as draft:
        return produce(work, output, compute, build)


def _graph_draft(
    graph: Output | None, output: Output | None, overwrite: bool, inputs: Iterable[Location]
) -> AbstractContextManager[Path | None]:
    """Claim the picture's name before any work, and publish it only after the map."""
    if graph is None:
        return nullcontext()
    path = locate(graph)
    if path.suffix.lower() != ".png":
        raise InputError(f"--decision-graph is {graph}. Pass a name that ends in .png.")
    if output is not None and absolute(locate(output)) in (absolute(path), *absolute(path).parents):
        raise InputError(f"--decision-graph {graph} would be replaced by the output. Choose another name.")
    return replacing(path, overwrite, inputs=inputs)


def _summary(pixels: np.ndarray, asked: int | None, scene_pixels: int) -> list[str]:
    count = len(pixels)
    reason = ""
    if asked is None:
        reason = ", chosen by how far they stand apart; --clusters sets the number"
    elif count < asked:
        reason = f", not {asked}: the sample holds no more distinct segments"
    lines = [f"{count} cluster{'s' * (count > 1)}{reason}."]
    lines += [
        f"  {code:3d} {size:{len(f'{pixels.max():,}')},} pixels {size / pixels.sum():6.1%}"
        for code, size in enumerate(pixels, 1)
    ]
    if missing := scene_pixels - pixels.sum():
        lines.append(f"{missing:,} pixels have no data.")
    return lines
