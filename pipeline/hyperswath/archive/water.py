"""A class for water, where the labels have none. Otherwise the sea would be mapped as some kind of land."""

import numpy as np
import xarray as xr

from hyperswath.archive.archive import Archive
from hyperswath.archive.bands import WATER
from hyperswath.archive.composites import METRICS
from hyperswath.archive.models import with_published_codes
from hyperswath.classification.model import Model
from hyperswath.labels import TrainingRecord
from hyperswath.scene.palette import colors_for
from hyperswath.store.result import open_store


def with_water(archive: Archive, result: xr.Dataset, model: Model, published: dict[str, int]) -> xr.Dataset:
    """Map what the source flags as water as "water", unless most of some class's labels lie on it.

    A model that was trained outside the region is left to itself.
    """
    trained = (
        TrainingRecord.from_json(model.training).on(archive.grid) if archive.source.flags_water else None
    )
    if not trained:
        return result
    rows, columns, _ = trained.pixels()
    flagged, label = open_store(archive.composite(METRICS))[WATER].data == 1, result["label"]
    if not flagged.any().compute(scheduler="synchronous"):
        return result
    wet, codes = (a.vindex[rows, columns].compute(scheduler="synchronous") for a in (flagged, label.data))
    if any(wet[codes == code].mean() > 0.5 for code in np.unique(codes)):
        return result

    classes = model.classes
    if WATER not in (names := [name.lower() for name in classes.names]):
        names.append(WATER)
        added = classes._replace(
            codes=[*classes.codes, max(classes.codes) + 1], names=[*classes.names, WATER]
        )
        classes = with_published_codes(added, published)
    values = np.where(flagged, classes.codes[names.index(WATER)], label.data.astype(classes.dtype))
    legend = {
        "class_codes": classes.codes,
        "class_names": classes.names,
        "class_colors": colors_for(classes.names),
    }
    confidence = result["confidence"]
    return result.assign(
        label=label.copy(data=values.astype(classes.dtype)).assign_attrs(legend),
        confidence=confidence.copy(data=np.where(flagged, np.float32(np.nan), confidence.data)),
    )
