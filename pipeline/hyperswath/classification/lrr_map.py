"""The LRR-MAP classifier for given settings: codes of the context, class scores, then the spatial prior."""

from typing import NamedTuple

import numpy as np

from hyperswath.classification.coding import Coding, fit_coding, units_of
from hyperswath.classification.context import Context
from hyperswath.classification.examples import Examples, spread_over_classes
from hyperswath.classification.ridge import Regression
from hyperswath.store.scratch import Record
from hyperswath_kernels.compile import Array, namespace
from hyperswath_kernels.likelihood import expand, expand_nearby
from hyperswath_kernels.prior import smooth, squared_steps

SEGMENT_CENTRES = 512
PIXEL_CENTRES = 256
"""The most centres. Fewer when each pixel is scored, since there are then about eight times the scores."""


class Settings(NamedTuple):
    """What cross-validation chooses, apart from the prior."""

    shares: tuple[float, ...]  # the weight in a distance of the pixel, then of each level of segments
    fidelity: float  # LRR's weight on errors, for one example; lower gives a lower rank
    width: float  # the distance between codes over which likeness falls, in their deviations
    ridge: float  # the variance of the noise on one label
    reach: float = 0  # pixels from a label beyond which its position says nothing


class Position(NamedTuple):
    """The part of the scores that holds only near the training labels, in the scene that they are in."""

    codes: np.ndarray
    sites: np.ndarray
    weights: np.ndarray
    scene_width: int
    reach: float


def sites_of(firsts: Array, scene_width: int, reach: float) -> Array:
    """A piece is where its segments begin, so pieces are close if they share segments, and far across an edge."""
    xp = namespace(firsts)
    places = xp.concatenate([firsts // int(scene_width), firsts % int(scene_width)], axis=1)
    return places / float(reach * np.sqrt(firsts.shape[1]))


class LrrMapClassifier(NamedTuple):
    shares: np.ndarray
    coding: Coding
    centres: np.ndarray  # float32 (centre, dimension)
    weights: np.ndarray  # float32 (class, centre)
    position: Position | None
    contrast: float = 1
    strength: float = 0

    @property
    def levels(self) -> int:
        return len(self.shares) - 1

    def likelihoods(self, context: Context) -> Array:
        """The scores (class, row, column) before the prior."""
        points, raster = units_of(context, self.shares)
        codes = self.coding.apply(points)
        scores = expand(codes, self.centres, self.weights)
        if self.position is not None:
            centres, sites, weights, scene_width, reach = self.position
            places = sites_of(context.firsts[:, : self.levels], scene_width, reach)
            scores += expand_nearby(codes, places, centres, sites, weights)
        return scores.take(raster, axis=1)

    def scores(self, context: Context) -> Array:
        scores = self.likelihoods(context)
        if not self.strength:
            return scores
        return smooth(
            scores, squared_steps(context.values, context.pieces >= 0), self.contrast, self.strength
        )

    def to_record(self) -> Record:
        own = {key: getattr(self, key) for key in ("shares", "centres", "weights", "contrast", "strength")}
        coding = {f"coding.{key}": value for key, value in self.coding._asdict().items()}
        position = self.position._asdict() if self.position else {}
        arrays = own | coding | {f"position.{key}": value for key, value in position.items()}
        return {key: np.asarray(value) for key, value in arrays.items()}

    @classmethod
    def from_record(cls, record: Record) -> "LrrMapClassifier":
        coding = Coding(*(record[f"coding.{key}"][()] for key in Coding._fields))
        placed = "position.sites" in record
        position = Position(*(record[f"position.{key}"][()] for key in Position._fields)) if placed else None
        prior = float(record["contrast"]), float(record["strength"])
        return cls(record["shares"], coding, record["centres"], record["weights"], position, *prior)


class Problem(NamedTuple):
    coding: Coding
    regression: Regression
    rows: np.ndarray  # each example's row in the regression


def pose(
    examples: Examples, settings: Settings, scene_width: int | None, apart: np.ndarray | int = 0
) -> Problem:
    """Code the examples. Those in one unit make one row, unless they differ in `apart`, from 0 to 15."""
    shares = np.array(settings.shares)
    points, raster = units_of(examples.context, shares)
    keys, rows = np.unique(raster[:, 0].astype(np.int64) * 16 + apart, return_inverse=True)
    targets = np.zeros((len(keys), examples.class_count))
    np.add.at(targets, (rows, examples.classes), 1)
    labels = targets.sum(axis=1)
    points, targets = points[keys // 16], targets / labels[:, None]

    coding = fit_coding(points, targets, shares, settings.fidelity)
    coding = coding._replace(lift=coding.lift / settings.width)
    sites = None
    if settings.reach and scene_width:
        sites = sites_of(examples.context.firsts[keys // 16, : len(shares) - 1], scene_width, settings.reach)
    # Labels in one segment err alike, so many of them count for less than their number.
    return Problem(
        coding, Regression(coding.apply(points), targets, settings.ridge / np.sqrt(labels), sites), rows
    )


def fit_classifier(
    examples: Examples, settings: Settings, scene_width: int | None, seed: int
) -> LrrMapClassifier:
    """A classifier without its prior."""
    coding, regression, _ = pose(examples, settings, scene_width)
    most = PIXEL_CENTRES if settings.shares[0] else SEGMENT_CENTRES
    centres = regression.codes[spread_over_classes(regression.targets.argmax(axis=1), most, seed)]
    weights, nearby = regression.solve(centres)
    position = None
    if nearby is not None and regression.sites is not None and scene_width:
        position = Position(
            regression.codes, regression.sites, nearby.astype(np.float32), scene_width, settings.reach
        )
    return LrrMapClassifier(np.array(settings.shares), coding, centres, weights.astype(np.float32), position)
