"""Turning held-out scores into probabilities that come true as often as they say."""

import numpy as np

from hyperswath_kernels.likelihood import probabilities

_SHARPNESSES = 2.0 ** np.arange(-4, 6.1, 0.25)
"""The candidates, for scores whose best and mean are typically 1 apart."""


def class_weights(classes: np.ndarray) -> np.ndarray:
    """Weights, summing to 1, by which a class counts as the square root of its size: rare ones matter."""
    weights = np.bincount(classes)[classes] ** -0.5
    return weights / weights.sum()


def brier_losses(scores: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each label's squared error in probability, at the sharpness that suits (class, label) scores best."""
    truth = np.arange(len(scores))[:, None] == classes
    losses = np.stack(
        [((probabilities(scores, s) - truth) ** 2).sum(axis=0) for s in _candidates(scores)[8::3]]
    )
    return losses[np.argmin(losses @ weights)]


def fit_sharpness(scores: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> float:
    """The softmax factor under which the winner's probability best predicts whether it is right.

    As in Platt's scaling, outcomes are drawn in by one imagined miss and hit, so that a few labels that
    are all right do not promise certainty.
    """
    hits = ((scores.argmax(axis=0) == classes) * len(classes) + 1) / (len(classes) + 2)
    candidates = _candidates(scores)
    claimed = np.stack([probabilities(scores.astype(np.float64), s).max(axis=0) for s in candidates])
    claimed = np.minimum(claimed, 1 - 1e-3)
    return float(candidates[np.argmax((np.log(claimed) * hits + np.log1p(-claimed) * (1 - hits)) @ weights)])


def _candidates(scores: np.ndarray) -> list[float]:
    return (_SHARPNESSES / (float(np.mean(scores.max(axis=0) - scores.mean(axis=0))) or 1)).tolist()
