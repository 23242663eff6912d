"""Saving, reopening and drawing results."""

from hyperswath.export import open_result, save
from hyperswath.export.plotting import plot

__all__ = ["open_result", "plot", "save"]
