"""Class scores as weighted sums of likeness to labelled centres, and probabilities from scores.

Points and centres are rows: (point, feature) and (centre, feature). Scores are (class, point).
"""

from collections.abc import Callable

import numpy as np

from hyperswath_kernels.blocks import blocks
from hyperswath_kernels.compile import Array, first, kernel, namespace, stride

Profile = Callable[[Array], Array]
"""Turns half the squared distances into likenesses. They are C-contiguous, and may be overwritten."""


_ROUNDING, _SCALE = np.float32(0.05**2 / 2), np.float32(1.5 / 2**0.5)


@kernel
def _rational(count: int, halves: Array) -> None:
    for i in range(first(), count, stride()):
        halves[i] = _SCALE / (_SCALE + np.sqrt(np.abs(halves[i] + _ROUNDING)))


def rational(halves: Array) -> Array:
    """1 / (1 + d / 1.5): a mixture of Gaussians of every width, at the price of a root and a division.

    Its peak is rounded off over d = 0.05, where float32 cannot tell distances apart.
    """
    _rational(halves.size, halves.reshape(-1))
    return halves


def gaussian(halves: Array) -> Array:
    """exp(-d^2 / 2). The exponent is bounded, because subnormal numbers are slow to multiply."""
    xp = namespace(halves)
    return xp.exp(-xp.minimum(halves, 40), out=halves)


def fading(halves: Array) -> Array:
    """Wendland's (1 - d)^8 (8 d + 1): exactly 0 from d = 1, and positive definite up to 11 dimensions."""
    xp = namespace(halves)
    distances = xp.sqrt(xp.clip(2 * halves, 0, 1), dtype=np.float32)
    rest = 1 - distances
    for _ in range(3):
        rest *= rest
    return rest * (8 * distances + 1)


def _extended(points: Array, *, centres: bool) -> Array:
    """Rows whose product, a centre's with a point's, is half their squared distance."""
    xp = namespace(points)
    rows = xp.ones((len(points), points.shape[1] + 2), points.dtype)
    rows[:, :-2] = -points if centres else points
    rows[:, -1 if centres else -2] = (points * points).sum(axis=1) / 2
    return rows


def likeness(centres: Array, points: Array, profile: Profile = rational) -> Array:
    """The matrix (centre, point) of a profile of the distances."""
    return profile(_extended(centres, centres=True) @ _extended(points, centres=False).T)


def expand(points: Array, centres: Array, weights: Array, profile: Profile = rational) -> Array:
    """`weights @ likeness(centres, points)` as float32, without ever holding that matrix."""
    xp = namespace(points)
    centres = xp.ascontiguousarray(_extended(xp.asarray(centres, np.float32), centres=True).T)
    weights = xp.ascontiguousarray(xp.asarray(weights, np.float32).T)
    points = _extended(points, centres=False)
    scores = xp.empty((len(points), weights.shape[1]), np.float32)
    for block in blocks(points, len(points), len(weights)):
        xp.matmul(profile(points[block] @ centres), weights, out=scores[block])
    return xp.ascontiguousarray(scores.T)


def expand_nearby(
    points: Array, places: Array, centres: Array, sites: Array, weights: Array
) -> tuple[Array, Array]:
    """Like `expand`, with each likeness faded by the distance from the point's place to the centre's site.

    Places and sites are float64 rows, in units of the distance at which a centre stops counting. Also
    returns each point's squared distance to the nearest site, or 1 if that is further.
    """
    xp = namespace(points)
    centres, sites, weights = xp.asarray(centres), xp.asarray(sites), xp.asarray(weights)
    scores, nearest = xp.zeros((len(weights), len(points)), np.float32), xp.ones(len(points), np.float32)
    low, high = places.min(axis=0), places.max(axis=0)
    near = xp.flatnonzero(((sites - xp.clip(sites, low, high)) ** 2).sum(axis=1) < 1)
    if len(near):
        centres, weights = _extended(centres[near], centres=True), weights[:, near]
        sites = _extended(sites[near] - low, centres=True)
        points, places = _extended(points, centres=False), _extended(places - low, centres=False)
        for block in blocks(points, len(points), 4 * len(near)):
            halves = sites @ places[block].T
            nearest[block] = xp.minimum(2 * halves.min(axis=0), 1)
            scores[:, block] = weights @ (rational(centres @ points[block].T) * fading(halves))
    return scores, nearest


def probabilities(scores: Array, sharpness: float) -> Array:
    """The softmax over the first axis of `sharpness * scores`."""
    xp = namespace(scores)
    odds = scores - scores.max(axis=0)
    odds *= sharpness
    xp.exp(xp.maximum(odds, -60, out=odds), out=odds)
    odds /= odds.sum(axis=0)
    return odds


@kernel
def _keep_better(count: int, scores: Array, index: int, best: Array, winners: Array) -> None:
    for i in range(first(), count, stride()):
        score, record, winner = scores[i], best[i], winners[i]
        winners[i] = np.int32(index) if score > record else winner
        best[i] = score if score > record else record


def most_probable(chances: Array) -> tuple[Array, Array]:
    """The first class with the highest value, int32, and that value, over the first axis."""
    xp = namespace(chances)
    planes = xp.ascontiguousarray(chances).reshape(len(chances), -1)
    best, winners = planes[0].copy(), xp.zeros(planes.shape[1], np.int32)
    for index in range(1, len(planes)):
        _keep_better(len(best), planes[index], index, best, winners)
    return winners.reshape(chances.shape[1:]), best.reshape(chances.shape[1:])
