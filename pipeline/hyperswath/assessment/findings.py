"""What an assessment finds. Accuracies are fractions; a margin is half of a 95 % confidence interval."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class ClassAccuracy:
    """An accuracy is NaN where it has no pixels to rest on."""

    name: str
    code: int | None
    """In the map; None for a class that only the reference has."""
    map_pixels: int
    reference_pixels: int
    users_accuracy: float
    producers_accuracy: float
    commission_error: float
    omission_error: float
    users_margin: float | None = None
    producers_margin: float | None = None
    area: float | None = None
    area_margin: float | None = None


@dataclass(frozen=True)
class LevelPurity:
    purity: float
    segments: int
    """Those that hold a labelled pixel."""


@dataclass(frozen=True)
class ConfidenceBin:
    lowest: float
    highest: float
    pixels: int
    mean_confidence: float
    accuracy: float


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """Print it for a table, or use its fields. Those that do not apply to the kind of map are None."""

    map: str
    reference: str
    kind: str
    """label, cluster or segment."""
    pixels: int
    left_out: dict[str, int]
    """Labelled pixels that were not scored: `training`, and `no_data` in the map."""
    overall_accuracy: float | None = None
    """For clusters, under the best one-to-one match with the classes."""
    overall_margin: float | None = None
    mean_accuracy: float | None = None
    kappa: float | None = None
    nmi: float | None = None
    purity: float | None = None
    """For segments, that of the finest level."""
    levels: list[LevelPurity] | None = None
    classes: list[ClassAccuracy] | None = None
    confusion_matrix: list[list[int]] | None = None
    """Pixels; rows are the map and columns the reference, both in the order of `classes`."""
    area_matrix: list[list[float]] | None = None
    """The same as estimated shares of the area. Only a stratified sample gives it, and margins and areas."""
    area_unit: str | None = None
    confidence: list[ConfidenceBin] | None = None
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The fields that apply, as JSON values: NaN becomes None."""
        return asdict(self, dict_factory=_json_object)

    def __str__(self) -> str:
        from hyperswath.assessment.wording import as_text

        return as_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def _json_object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    applicable = [(key, value) for key, value in items if value is not None or key == "code"]
    return {
        key: None if isinstance(value, float) and math.isnan(value) else value for key, value in applicable
    }
