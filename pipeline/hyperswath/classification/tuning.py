"""The `lrr-map` method: choosing its settings by cross-validation on the training labels alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hyperswath.classification.calibration import brier_losses, class_weights
from hyperswath.classification.context import Needs
from hyperswath.classification.examples import Examples, Patches
from hyperswath.classification.lrr_map import LrrMapClassifier, Settings, fit_classifier, pose
from hyperswath.classification.method import Learned, Training
from hyperswath.store.scratch import Record
from hyperswath_kernels.prior import UPDATES, smooth, squared_steps

SIZES = (8, 32, 128, 512)

# In each list the first is the default, which stays unless another is clearly better.
SHARES = ((0, 1, 1, 1, 1), (0, 3, 1), (3, 1, 1), (1,))
FIDELITIES = (200, 50)
WIDTHS = (1, 0.5, 2)
RIDGES = (0.03, 0.3)
REACHES = (0, 200, 400)
STRENGTHS = (20, 2, 0)

EVIDENCE = 1.0
"""The standard errors by which a candidate must beat the one in hand."""
MOST_PLACED = 5000
"""Position is considered for up to this many labelled segments, since its fit is cubic in them."""
_EDGE = 1.5
"""A typical step between neighbours weakens their link by exp(-this)."""


@dataclass(frozen=True, kw_only=True)
class LrrMap:
    """The default method. Each part can be switched off, to measure what it adds."""

    codes: bool = True
    segments: bool = True
    position: bool = True
    prior: bool = True

    name: ClassVar[str] = "lrr-map"
    needs: ClassVar[Needs] = Needs(reduced=True, halo=UPDATES)

    @property
    def sizes(self) -> tuple[int, ...]:
        return SIZES if self.segments else ()

    @property
    def fingerprint(self) -> str:
        return repr(self)

    def restore(self, record: Record) -> LrrMapClassifier:
        return LrrMapClassifier.from_record(record)

    def learn(self, training: Training) -> Learned:
        settings = self._choose(training)
        contrast = _contrast(training.patches)
        strengths = STRENGTHS if self.prior else (0,)

        def fit(examples: Examples) -> LrrMapClassifier:
            return fit_classifier(examples, settings, training.scene_width, training.seed)

        def score(examples: Examples, patches: Patches) -> np.ndarray:
            scores = fit(examples).likelihoods(patches.context)
            steps = squared_steps(patches.context.values, patches.context.pieces >= 0)
            return np.stack(
                [patches.centres(smooth(scores, steps, contrast, s) if s else scores) for s in strengths]
            )

        held_out, best = training.held_out(score), 0
        if len(training.checked):
            best = _best(held_out, training.examples.classes[training.checked])
            held_out = held_out[best]
        classifier = fit(training.examples)._replace(contrast=contrast, strength=strengths[best])
        return Learned(classifier, held_out, _describe(settings, classifier))

    def _choose(self, training: Training) -> Settings:
        """Settle one setting at a time."""
        shares, fidelities = SHARES if self.segments else SHARES[-1:], FIDELITIES if self.codes else (0,)
        settings = Settings(shares[0], fidelities[0], WIDTHS[0], RIDGES[0])
        if not len(training.checked):
            return settings
        examples, (folds, _), checked, *_ = training.reduced()
        tried: dict[Settings, np.ndarray] = {}

        def held_out(settings: Settings) -> np.ndarray:
            if settings not in tried:
                _, regression, rows = pose(examples, settings, training.scene_width, folds + 1)
                row_folds = np.empty(len(regression.codes), np.int64)
                row_folds[rows] = folds
                tried[settings] = regression.held_out(row_folds)[:, rows[checked]].astype(np.float32)
            return tried[settings]

        def settle(settings: Settings, name: str, values: Sequence[object]) -> Settings:
            candidates = [settings._replace(**{name: value}) for value in values]  # type: ignore[arg-type]
            return candidates[_best(map(held_out, candidates), examples.classes[checked])]

        settings = settle(settings, "shares", shares)
        placed = self.position and training.scene_width and training.folds.representative
        if placed and not settings.shares[0] and len(training.examples.context.means) <= MOST_PLACED:
            settings = settle(settings, "reach", REACHES)
        for name, values in (("width", WIDTHS), ("ridge", RIDGES), ("fidelity", fidelities)):
            settings = settle(settings, name, values)
        return settings


def _best(candidates: Iterable[np.ndarray], classes: np.ndarray) -> int:
    """The index of the best held-out scores (class, example), favouring the earlier ones."""
    weights = class_weights(classes)
    losses = [brier_losses(scores, classes, weights) for scores in candidates]
    best = 0
    for index in range(1, len(losses)):
        gains = losses[best] - losses[index]
        gain = gains @ weights
        if gain > max(EVIDENCE * np.linalg.norm((gains - gain) * weights), 2e-3):
            best = index
    return best


def _contrast(patches: Patches) -> float:
    steps = squared_steps(patches.context.values, patches.context.pieces >= 0)
    steps = steps[np.isfinite(steps)]
    return max(float(np.median(steps)) if len(steps) else 0, 1) / _EDGE


def _describe(settings: Settings, classifier: LrrMapClassifier) -> str:
    sizes = ", ".join(map(str, SIZES[: classifier.levels]))
    context = ["each pixel"] * bool(settings.shares[0]) + [f"segments of {sizes} pixels"] * bool(sizes)
    return (
        f"It codes {' and '.join(context)} in {classifier.centres.shape[1]} dimensions, with "
        f"{f'a spatial prior of strength {classifier.strength:g}' if classifier.strength else 'no spatial prior'}"
        f" and {f'position within {settings.reach:g} pixels of a label' if settings.reach else 'no position'}."
    )
