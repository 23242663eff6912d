"""Unsupervised maps: describe fine segments, cluster a sample of them, and assign the rest tile by tile."""
