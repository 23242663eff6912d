"""The options of every function that reads labels."""

from typing import Any, TypedDict


class LabelOptions(TypedDict, total=False):
    label_field: str | None
    """The attribute or column that holds the class; for a raster, its variable or band."""
    label_crs: Any
    """The CRS of the labels' coordinates, in any form that pyproj takes, or "scene"."""
    label_nodata: float | str | None
    """The value that marks a pixel or feature as unlabelled, or "none"."""
