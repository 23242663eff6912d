"""From a pixel's context to its low-rank code."""

from typing import NamedTuple

import numpy as np

from hyperswath.classification.context import Context
from hyperswath_kernels import lrr
from hyperswath_kernels.compile import Array, namespace
from hyperswath_kernels.regions import FEATURE_DEVIATION

_WHITENING = 0.75
"""How far, given many labels, the spread within classes is evened out over the features."""
_LEAST_VARIANCE = 1e-4
"""Directions with under this share of the codes' variance are dropped."""


class Units(NamedTuple):
    """What is scored: each piece, or each pixel if the pixel's own features count."""

    points: Array  # float32 (unit, level * feature)
    raster: Array  # int32 (row, column): each pixel's unit; any unit where missing


def units_of(context: Context, shares: np.ndarray) -> Units:
    """Join the features of the levels that have a share. Level 0 is the pixel, then come its segments."""
    xp = namespace(context.pieces)
    means = context.means[:, : len(shares) - 1].reshape(len(context.means), -1)
    if not shares[0]:
        return Units(means, context.pieces)
    own = context.values.reshape(len(context.values), -1).T * np.float32(1 / FEATURE_DEVIATION)
    points = xp.concatenate([own, means[context.pieces.ravel()]], axis=1)
    return Units(points, xp.arange(len(own), dtype=np.int32).reshape(context.pieces.shape))


class Coding(NamedTuple):
    """code = lift @ q(basis @ (point - centre)), with q as in `hyperswath_kernels.lrr`.

    The weighting of levels and the whitening are folded into `basis`, and the metric on codes into `lift`.
    A `weight` of 0 leaves out the low-rank step, which is for ablations.
    """

    centre: np.ndarray
    basis: np.ndarray
    spectrum: np.ndarray
    lift: np.ndarray
    weight: float

    def apply(self, points: Array) -> Array:
        """float32 (unit, dimension) from the points of `Units`."""
        xp = namespace(points)
        centred = (points - xp.asarray(self.centre)).T
        if not self.weight:
            return (xp.asarray(self.lift @ self.basis, np.float32) @ centred).T
        return lrr.encode(lrr.Coder(self.basis, self.spectrum, self.lift, float(self.weight)), centred).T


def fit_coding(points: np.ndarray, targets: np.ndarray, shares: np.ndarray, fidelity: float) -> Coding:
    """Learn codes of unit total variance from examples, with `targets` (example, class) summing to 1.

    The dictionary is the examples themselves, rotated to no more atoms than there are features, which
    changes no nuclear norm. Codes are compared by the distance between the points that they rebuild.
    """
    centre = points.mean(axis=0)
    levels = np.sqrt(shares[shares > 0])
    finest = points[:, : points.shape[1] // len(levels)].astype(np.float64)
    whitening = np.kron(np.diag(levels), _whitening(finest, targets))
    pixels = whitening @ (points - centre).T
    scale = np.sqrt(np.sum(pixels**2) / len(points)) or 1
    whitening, pixels = whitening / scale, pixels / scale

    if not fidelity or not pixels.any():
        return Coding(centre, whitening, np.empty(0), np.eye(len(pixels)), 0)
    variances, axes = np.linalg.eigh(pixels @ pixels.T / len(points))
    dictionary = axes * np.sqrt(np.maximum(variances, 0))
    found = lrr.fit(dictionary, [pixels], fidelity / np.sqrt(len(points)), tolerance=3e-3)
    variances, axes = np.linalg.eigh(dictionary @ found.scatter @ dictionary.T / len(points))
    metric = axes[:, variances >= _LEAST_VARIANCE * variances.sum()].T @ dictionary / np.sqrt(variances.sum())
    coder = found.coder
    return Coding(centre, coder.basis @ whitening, coder.spectrum, metric @ coder.lift, coder.weight)


def _whitening(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The matrix that shrinks the directions in which examples of one class differ."""
    sizes = targets.sum(axis=0)
    residuals = features - targets @ (targets.T @ features / np.maximum(sizes, 1e-9)[:, None])
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    freedom = max(len(features) - np.count_nonzero(sizes), 0)
    trust = _WHITENING * freedom / (freedom + len(variances))
    return (axes / np.sqrt(1 - trust + trust * variances / max(variances.mean(), 1e-12))).T
