"""One module a product. Each is imported only when a project names it."""

from importlib import import_module

from hyperswath.archive.settings import Settings
from hyperswath.archive.sources.base import Source

_CLASSES = {
    "noaa-ndvi": ("noaa", "NoaaNdvi"),
    "noaa-reflectance": ("noaa", "NoaaReflectance"),
    "gimms": ("gimms", "Gimms"),
    "swath": ("swath", "Swaths"),
    "rasters": ("rasters", "Rasters"),
}


def source_of(settings: Settings) -> Source:
    module, name = _CLASSES[settings.source.kind]
    return getattr(import_module(f"{__name__}.{module}"), name)(settings.source, settings.quality)
