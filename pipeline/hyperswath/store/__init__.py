"""Tiles, scratch data and results on disk."""
