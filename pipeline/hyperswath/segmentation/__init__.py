"""Tile-exact segmentation: sample, fit, merge in tiles, stitch, number and describe."""
