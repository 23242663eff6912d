"""Seamless segmentation and classification of hyperspectral and multispectral scenes of any size."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hyperswath.errors import InputError, RunError
from hyperswath.runtime.home import allow_for_no_home

if TYPE_CHECKING:
    from hyperswath.api.assess import assess as assess
    from hyperswath.api.classify import classify as classify
    from hyperswath.api.cluster import cluster as cluster
    from hyperswath.api.importance import importance as importance
    from hyperswath.api.sample import sample as sample
    from hyperswath.api.save import open_result as open_result
    from hyperswath.api.save import plot as plot
    from hyperswath.api.save import save as save
    from hyperswath.api.scenes import convert as convert
    from hyperswath.api.scenes import info as info
    from hyperswath.api.scenes import open_scene as open_scene
    from hyperswath.api.segment import segment as segment
    from hyperswath.api.simulate import simulate as simulate
    from hyperswath.api.suggest import suggest as suggest
    from hyperswath.api.train import train as train
    from hyperswath.classification.model import load_model as load_model

_MODULES = {
    "open_scene": "api.scenes",
    "info": "api.scenes",
    "convert": "api.scenes",
    "save": "api.save",
    "open_result": "api.save",
    "plot": "api.save",
    "segment": "api.segment",
    "assess": "api.assess",
    "sample": "api.sample",
    "suggest": "api.suggest",
    "simulate": "api.simulate",
    "cluster": "api.cluster",
    "train": "api.train",
    "classify": "api.classify",
    "importance": "api.importance",
    "load_model": "classification.model",
}
"""Where each public function lives. They load on first use, so that importing the package is quick."""

__all__ = ["InputError", "RunError", *_MODULES]

allow_for_no_home()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
