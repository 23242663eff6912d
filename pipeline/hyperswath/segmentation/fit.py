"""The scene-wide fit: band scaling, band reduction and density-peak prototypes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hyperswath.runtime.devices import namespace
from hyperswath.runtime.run import Run
from hyperswath.scene import Scene
from hyperswath.segmentation.sampling import Sample, draw_sample
from hyperswath.store.scratch import Record
from hyperswath_kernels.compile import Array, to_host
from hyperswath_kernels.density_peaks import density_peaks
from hyperswath_kernels.features import BAND_DEVIATION, WEIGHT_LIMIT, Projection, project, quantise
from hyperswath_kernels.regions import FEATURE_DEVIATION

MOST_FEATURES = 16
PROTOTYPES = 16
PEAK_PIXELS = 2048
DONORS = 32
NOISE_FLOOR = 1e-4
"""The least share of a band's variance that is taken for noise, so that no band can dominate."""


class Fit(NamedTuple):
    """All that turns a scene's pixels into integer features and clusters, on any tile and device."""

    projection: Projection
    prototypes: np.ndarray  # int16 (prototype, feature)
    cells: np.ndarray  # the cells that were sampled, as in `Sample`

    @property
    def features(self) -> int:
        return self.prototypes.shape[1]

    def apply(self, pixels: Array) -> tuple[Array, Array]:
        """Features, int16 (feature, ...), and clusters, uint8 (...), of float32 (band, ...) pixels."""
        return project(pixels, self.projection, self.prototypes)

    def to_record(self) -> Record:
        return {**self.projection._asdict(), "prototypes": self.prototypes, "cells": self.cells}

    @classmethod
    def from_record(cls, record: Record) -> "Fit":
        return cls(
            Projection(*(record[name] for name in Projection._fields)), record["prototypes"], record["cells"]
        )


def fit_features(run: Run, scene: Scene) -> Fit:
    return fit_with_extras(run, scene, lambda fit, sample: {})[0]


def fit_with_extras(run: Run, scene: Scene, extras: Callable[[Fit, Sample], Record]) -> tuple[Fit, Record]:
    """The fit, and whatever else a caller learns from its sample.

    It runs once. Workers and resumed runs use the saved fit, so they cannot disagree.
    """

    def fit() -> Record:
        sample = draw_sample(run, scene)
        (fitted,) = run.map("fit", fit_sample, sample, [run.device])
        return fitted.to_record() | extras(fitted, sample)

    record = run.once("fit", fit)
    return Fit.from_record(record), record


def fit_sample(sample: Sample, device: str = "cpu") -> Fit:
    """Standardise the bands, reduce them if there are many, and find the prototypes."""
    offset, gain = _standardise(sample.pixels)
    nobody = np.empty((len(offset), 0))
    scaling = Projection(offset, gain, nobody.astype(np.int32), nobody.astype(np.float32), None, None)
    bands, _ = quantise(sample.pixels, scaling)
    covariance = _covariance(bands)
    donors, slopes = _choose_donors(covariance)
    scaling = scaling._replace(donors=donors, slopes=slopes)

    if len(bands) <= MOST_FEATURES:
        weights = np.eye(len(bands))
    else:
        bands, _ = quantise(sample.pixels, scaling)
        neighbours, paired = quantise(sample.neighbours, scaling)
        weights = _noise_whitened_components(covariance, _covariance((bands - neighbours)[:, paired]) / 2)
    variance = max(np.trace(weights @ covariance @ weights.T), 0) or BAND_DEVIATION**2 * np.sum(weights**2)
    weights = weights * FEATURE_DEVIATION / np.sqrt(variance)
    step = 2.0 ** np.ceil(np.log2(np.abs(weights).max() / WEIGHT_LIMIT))
    projection = scaling._replace(weights=np.rint(weights / step), step=np.array(step))

    points = project(sample.pixels[:, :PEAK_PIXELS], projection, np.zeros((1, len(weights))))[0].T
    labels = to_host(density_peaks(namespace(device).asarray(points.copy()), clusters=PROTOTYPES).labels)
    prototypes = [np.rint(points[labels == cluster].mean(axis=0)) for cluster in range(labels.max() + 1)]
    return Fit(projection, np.array(prototypes, np.int16), sample.cells)


def _standardise(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each band's offset and gain. A few wild values, such as untagged fill, do not set them."""
    offset, deviation = np.zeros(len(pixels)), np.ones(len(pixels))
    for band, values in enumerate(pixels):
        values = np.sort(values[np.isfinite(values)]).astype(np.float64)
        if len(values):
            low, high = values[len(values) // 100], values[-1 - len(values) // 100]
            if high > low:
                values = values[(values >= low - 10 * (high - low)) & (values <= high + 10 * (high - low))]
            offset[band] = values.mean()
            # A band that is constant in the sample may not be so everywhere.
            deviation[band] = values.std() if values[0] < values[-1] else abs(values[0]) or 1
    return offset.astype(np.float32), np.minimum(BAND_DEVIATION / deviation, 1e38).astype(np.float32)


def _covariance(bands: np.ndarray) -> np.ndarray:
    """Of quantised bands, which are centred. Wild values count as 16 deviations."""
    bands = np.clip(bands, -16 * BAND_DEVIATION, 16 * BAND_DEVIATION).astype(np.float64)
    return bands @ bands.T / max(bands.shape[1], 1)


def _choose_donors(covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each band, the bands that predict it best, and the slope of each regression."""
    variance = np.maximum(np.diag(covariance), 1)
    explained = covariance**2 / variance
    np.fill_diagonal(explained, -1)
    donors = np.argsort(-explained, axis=1, kind="stable")[:, : min(DONORS, len(variance) - 1)]
    slopes = np.take_along_axis(covariance / variance, donors, axis=1)
    return np.ascontiguousarray(donors, np.int32), np.ascontiguousarray(slopes, np.float32)


def _noise_whitened_components(covariance: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Minimum noise fraction weights (feature, band): the clearest components first, each with unit noise."""
    whitening = np.linalg.inv(
        np.linalg.cholesky(noise + NOISE_FLOOR * BAND_DEVIATION**2 * np.eye(len(noise)))
    )
    components = np.linalg.eigh(whitening @ covariance @ whitening.T)[1][:, ::-1][:, :MOST_FEATURES]
    weights = components.T @ whitening
    largest = np.take_along_axis(weights, np.abs(weights).argmax(axis=1)[:, None], axis=1)
    return weights * np.sign(largest)
