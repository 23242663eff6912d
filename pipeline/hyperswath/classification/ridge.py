"""Kernel ridge regression of class indicators on codes."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from hyperswath_kernels.blocks import blocks
from hyperswath_kernels.likelihood import fading, likeness

_JITTER = 1e-3
"""Added to the centres' likenesses to themselves, which keeps the system solvable when some coincide."""


class Regression(NamedTuple):
    """Examples, each with its share of every class and its weight."""

    codes: np.ndarray  # float32 (example, dimension)
    targets: np.ndarray  # (example, class)
    weights: np.ndarray  # (example,): the inverse of the variance of its noise, at a ridge of 1

    def solve(self, centres: np.ndarray, ridge: float) -> np.ndarray:
        """Weights (class, centre) on a few centres, which cost the same to apply however many examples."""
        normal, moment = self._moments(centres)
        return _solve(normal + ridge * _penalty(centres), moment).T

    def held_out(self, centres: np.ndarray, ridges: tuple[float, ...], folds: np.ndarray) -> np.ndarray:
        """Scores (ridge, class, example) from the other folds' examples; 0 for fold -1."""
        parts = {fold: Regression(*(part[folds == fold] for part in self)) for fold in np.unique(folds)}
        moments = {fold: part._moments(centres) for fold, part in parts.items()}
        normal, moment = (sum(each) for each in zip(*moments.values(), strict=True))
        penalty, scores = _penalty(centres), np.zeros((len(ridges), *self.targets.T.shape), np.float32)
        for fold in parts.keys() - {-1}:
            design = likeness(centres, parts[fold].codes)
            for index, ridge in enumerate(ridges):
                weights = _solve(normal - moments[fold][0] + ridge * penalty, moment - moments[fold][1])
                scores[index][:, folds == fold] = weights.T @ design
        return scores

    def solve_placed(self, sites: np.ndarray, ridge: float) -> np.ndarray:
        """Weights (class, example) on the examples themselves, whose likeness fades between their sites."""
        return linalg.cho_solve(self._factor(sites, ridge), self.targets, check_finite=False).T

    def left_out(self, sites: np.ndarray | None, ridge: float) -> np.ndarray:
        """Each example's scores (class, example) from all the others, by one inverse."""
        factor = self._factor(sites, ridge)
        weights = linalg.cho_solve(factor, self.targets, check_finite=False)
        precision = linalg.lapack.dpotri(factor[0], overwrite_c=True)[0].diagonal()
        return (self.targets - weights / precision[:, None]).T.astype(np.float32)

    def _moments(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres, codes = centres.astype(np.float64), self.codes.astype(np.float64)
        normal, moment = np.zeros((len(centres),) * 2), np.zeros((len(centres), self.targets.shape[1]))
        for block in blocks(codes, len(codes), len(centres) // 4):
            scale = np.sqrt(self.weights[block])
            design = likeness(centres, codes[block]) * scale
            normal += design @ design.T
            moment += design @ (self.targets[block] * scale[:, None])
        return normal, moment

    def _factor(self, sites: np.ndarray | None, ridge: float) -> tuple[np.ndarray, bool]:
        codes = self.codes.astype(np.float64)
        covariance = likeness(codes, codes)
        if sites is not None:
            for block in blocks(sites, len(sites), len(sites)):
                covariance[block] *= likeness(sites[block], sites, fading)
        covariance[np.diag_indices_from(covariance)] += ridge / self.weights
        return linalg.cho_factor(covariance.T, overwrite_a=True, check_finite=False)


def _penalty(centres: np.ndarray) -> np.ndarray:
    centres = centres.astype(np.float64)
    return likeness(centres, centres) + _JITTER * np.eye(len(centres))


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve a positive definite system, whose matrix is overwritten."""
    factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right, check_finite=False)
