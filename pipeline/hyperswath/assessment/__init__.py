"""Accuracy of maps, and the samples that measure it."""
