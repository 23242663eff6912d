"""Turn the mean segment sizes that a user asks for into the step limits at which merging stops."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hyperswath.runtime.run import Run
from hyperswath.scene import Scene
from hyperswath.segmentation.fit import Fit
from hyperswath.segmentation.sampling import CELL
from hyperswath.segmentation.stitching import segment_tiles
from hyperswath.segmentation.tiles import settle_window
from hyperswath.store.scratch import Record
from hyperswath.store.tiling import Tiling, Window
from hyperswath_kernels.compile import to_host
from hyperswath_kernels.regions import PIXELS, STEPS

SEGMENTS_ACROSS = 6
"""A trial window is this many segments wide, so that its edges add few."""
WIDEST_WINDOW = 256


class _Trial(NamedTuple):
    scene: Scene
    fit: Fit
    device: str


def limits_for_sizes(run: Run, scene: Scene, fit: Fit, sizes: Sequence[float]) -> list[int]:
    """The step limit whose segments' mean size in pixels is nearest to each size."""

    def calibrate() -> Record:
        # Sizes that need the same windows share them; a size's limit must not depend on the others asked.
        sides = [CELL << max(int(np.round(np.log2(SEGMENTS_ACROSS * size**0.5 / CELL))), 0) for size in sizes]
        sides = [min(side, 2 * WIDEST_WINDOW) for side in sides]
        curves = {side: _mean_sizes(run, scene, fit, side) for side in set(sides)}
        misses = [np.abs(np.log(curves[side] / size)) for side, size in zip(sides, sizes, strict=True)]
        return {"limits": np.argmin(misses, axis=1) + 1}

    name = "limits " + " ".join(f"{size:g}" for size in sizes)
    return np.maximum.accumulate(run.once(name, calibrate)["limits"]).tolist()


def _mean_sizes(run: Run, scene: Scene, fit: Fit, side: int) -> np.ndarray:
    """The mean segment size for each limit from 1, in windows of this side or in the scene's own tree."""
    shape = scene.grid.shape
    if side > WIDEST_WINDOW:
        tree = segment_tiles(run, scene, fit, [STEPS], name="survey")
        pixels, merges = tree.pixels, tree.merges
    else:
        if shape[0] * shape[1] <= WIDEST_WINDOW**2:
            windows = [Window(0, 0, *shape)]
        else:
            cells, larger = Tiling(shape, CELL), Tiling(shape, side)
            chosen = {larger.covering(cells.window(cell))[0] for cell in fit.cells}
            windows = [larger.window(index) for index in sorted(chosen)]
        trials = run.map("calibrate", _try_window, _Trial(scene, fit, run.device), windows)
        pixels, merges = sum(count for count, _ in trials), np.sum([merges for _, merges in trials], axis=0)
    return pixels / (pixels - np.cumsum(merges))


def _try_window(trial: _Trial, window: Window) -> tuple[int, np.ndarray]:
    found = settle_window(trial.scene, trial.fit, window, [STEPS], trial.device, alone=True)
    if found is None:
        return 0, np.zeros(STEPS, np.int64)
    settled = found[1]
    return int(settled.levels[0].table[:, PIXELS].sum()), to_host(settled.merges)
