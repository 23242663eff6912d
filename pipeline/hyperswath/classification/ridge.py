"""Kernel ridge regression of class indicators on codes, with or without a term on position."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from hyperswath_kernels.blocks import blocks
from hyperswath_kernels.likelihood import fading, likeness

_JITTER = 1e-3
"""Added to the centres' likenesses to themselves, which bounds the weights enough for float32."""
ANYWHERE = 0.3
"""The prior variance of the term that holds everywhere, when a term on position has 1."""


class Regression(NamedTuple):
    """Examples, each with its share of every class and the variance of the noise on those."""

    codes: np.ndarray  # (example, dimension)
    targets: np.ndarray  # (example, class)
    noise: np.ndarray  # (example,)
    sites: np.ndarray | None = None  # (example, coordinate), in units of position's reach

    def solve(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Weights (class, centre) for `expand` and, with sites, (class, example) for `expand_nearby`.

        The term that holds everywhere is confined to the centres, so that it costs the same however many
        examples there are.
        """
        centres, codes = centres.astype(np.float64), self.codes.astype(np.float64)
        root = linalg.cholesky(likeness(centres, centres) + _JITTER * np.eye(len(centres)), lower=True)
        whitening = linalg.lapack.dtrtri(root, lower=True)[0]
        if self.sites is None:
            normal, moment = root @ root.T, np.zeros((len(centres), self.targets.shape[1]))
            for block in blocks(codes, len(codes), len(centres) // 4):
                scale = self.noise[block] ** -0.5
                design = likeness(centres, codes[block]) * scale
                normal += design @ design.T
                moment += design @ (self.targets[block] * scale[:, None])
            normal = whitening @ normal @ whitening.T
            return _solve(normal, whitening @ moment).T @ whitening, None
        design = whitening @ likeness(centres, codes)
        covariance = likeness(codes, codes) * likeness(self.sites, self.sites, fading)
        covariance += ANYWHERE * (design.T @ design)
        covariance[np.diag_indices_from(covariance)] += self.noise
        nearby = _solve(covariance, self.targets).T
        return ANYWHERE * (nearby @ design.T) @ whitening, nearby

    def held_out(self, folds: np.ndarray) -> np.ndarray:
        """Scores (class, example) from the other folds' examples, all from one inverse. Fold -1 gets 0."""
        codes = self.codes.astype(np.float64)
        covariance = likeness(codes, codes)
        if self.sites is not None:
            covariance *= ANYWHERE + likeness(self.sites, self.sites, fading)
        covariance[np.diag_indices_from(covariance)] += self.noise
        root = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        weights = linalg.cho_solve((root, True), self.targets, check_finite=False)
        precision = linalg.lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        scores = np.zeros_like(self.targets)
        for fold in np.unique(folds[folds >= 0]):
            members = np.flatnonzero(folds == fold)
            scores[members] = self.targets[members] - _solve(
                precision[np.ix_(members, members)], weights[members]
            )
        return scores.T


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a positive definite system, given its lower triangle, which is overwritten."""
    factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right, check_finite=False)
