"""Turn the mean segment sizes that a user asks for into the step limits at which merging stops."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hyperswath.runtime.run import Run
from hyperswath.scene import Scene
from hyperswath.segmentation.fit import Fit
from hyperswath.segmentation.sampling import CELL
from hyperswath.segmentation.stitching import Tree, segment_tiles
from hyperswath.segmentation.tiles import settle_window
from hyperswath.store.scratch import Record
from hyperswath.store.tiling import Tiling, Window
from hyperswath_kernels.compile import to_host
from hyperswath_kernels.regions import PIXELS, STEPS

SEGMENTS_ACROSS = 6
"""A trial window is this many segments wide, so that its edges add few."""
WIDEST_WINDOW = 256
WORST_MISS = 1.5


class _Trial(NamedTuple):
    scene: Scene
    fit: Fit
    device: str


def segment_to_sizes(run: Run, scene: Scene, fit: Fit, sizes: Sequence[float]) -> Tree:
    """Segment at these mean sizes, again if windows misled, as they do on segments longer than they are."""
    tree = segment_tiles(run, scene, fit, limits_for_sizes(run, scene, fit, sizes))
    ratios = tree.pixels / np.array(tree.counts) / sizes
    missed = np.abs(np.log(ratios)) > np.log(WORST_MISS)
    if not missed.any():
        return tree
    # The tree knows the scene's merges only up to its own limit.
    known = _survey(run, scene, fit) if (ratios[missed] < 1).any() else tree
    nearest = [_nearest_limit(known.pixels, known.merges, size) for size in sizes]
    limits = np.maximum.accumulate(np.where(missed, nearest, tree.limits))
    if all(
        tree.merges[:old].sum() == known.merges[:new].sum()
        for old, new in zip(tree.limits, limits, strict=True)
    ):
        return tree
    return segment_tiles(run, scene, fit, limits.tolist(), name="resize")


def limits_for_sizes(run: Run, scene: Scene, fit: Fit, sizes: Sequence[float]) -> list[int]:
    """The step limit whose segments' mean size in pixels is nearest to each of some rising sizes."""

    def calibrate() -> Record:
        # Sizes that need the same windows share them; a size's limit must not depend on the others asked.
        sides = [CELL << max(int(np.round(np.log2(SEGMENTS_ACROSS * size**0.5 / CELL))), 0) for size in sizes]
        counted = {side: _count_merges(run, scene, fit, side) for side in set(sides)}
        limits = [_nearest_limit(*counted[side], size) for side, size in zip(sides, sizes, strict=True)]
        return {"limits": np.maximum.accumulate(limits)}

    return run.once("limits " + " ".join(f"{size:g}" for size in sizes), calibrate)["limits"].tolist()


def _nearest_limit(pixels: int, merges: np.ndarray, size: float) -> int:
    return int(np.argmin(np.abs(np.log(pixels / (pixels - np.cumsum(merges)) / size)))) + 1


def _survey(run: Run, scene: Scene, fit: Fit) -> Tree:
    return segment_tiles(run, scene, fit, [STEPS], name="survey")


def _count_merges(run: Run, scene: Scene, fit: Fit, side: int) -> tuple[int, np.ndarray]:
    """Pixels, and merges at each step, in windows of this side or in the scene's own tree."""
    shape = scene.grid.shape
    if side > WIDEST_WINDOW:
        tree = _survey(run, scene, fit)
        return tree.pixels, tree.merges
    if shape[0] * shape[1] <= WIDEST_WINDOW**2:
        windows = [Window(0, 0, *shape)]
    else:
        cells, larger = Tiling(shape, CELL), Tiling(shape, side)
        chosen = {larger.covering(cells.window(cell))[0] for cell in fit.cells}
        windows = [larger.window(index) for index in sorted(chosen)]
    trials = run.map("calibrate", _try_window, _Trial(scene, fit, run.device), windows)
    return sum(pixels for pixels, _ in trials), np.sum([merges for _, merges in trials], axis=0)


def _try_window(trial: _Trial, window: Window) -> tuple[int, np.ndarray]:
    found = settle_window(trial.scene, trial.fit, window, [STEPS], trial.device, alone=True)
    if found is None:
        return 0, np.zeros(STEPS, np.int64)
    settled = found[1]
    return int(settled.levels[0].table[:, PIXELS].sum()), to_host(settled.merges)
