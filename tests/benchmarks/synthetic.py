"""Generate scenes of any size, a tile at a time: AVHRR-like land with known classes, and four hard cases.

    python -m tests.benchmarks.synthetic scene.zarr --side 8000 --labels points.csv --truth truth.zarr

`land` has coasts, seven land classes that follow two smooth climate fields, texture, sensor noise, and
cloud gaps. Its five bands imitate AVHRR's red, near-infrared and thermal channels; more are interpolated.
"""

import argparse
import csv
from pathlib import Path

import dask.array
import numba
import numpy as np
import xarray as xr

from hyperswath_kernels.hashing import hash_pair

KINDS = ("land", "flat", "noisy", "striped", "speckled")
CLASSES = {  # reflectance in 1e-4, then brightness temperatures in 0.1 K
    "water": (300, 200, 2880, 2870, 2860),
    "desert": (3200, 3600, 3180, 3130, 3110),
    "shrubland": (1900, 2600, 3100, 3050, 3030),
    "grassland": (1200, 2700, 3030, 2990, 2970),
    "cropland": (900, 3300, 3000, 2960, 2945),
    "forest": (450, 3000, 2960, 2930, 2915),
    "tundra": (1000, 2000, 2800, 2770, 2760),
    "snow": (7000, 6500, 2600, 2580, 2575),
}
FILL = -9999
CLOUD = 0


@numba.njit(nogil=True, inline="always")
def _uniform(a, b):
    return hash_pair(a, b) / 2.0**63 - 0.5


@numba.njit(nogil=True, cache=True)
def _field(top, left, rows, columns, wavelength, octaves, seed):
    """Value noise of about unit deviation, which depends on scene coordinates alone."""
    field = np.zeros((rows, columns), np.float32)
    for octave in range(octaves):
        span, weight, salt = wavelength >> 2 * octave, 4 * 0.45**octave, (seed * 8 + octave) << 32
        for row in range(rows):
            y, down = (top + row) // span, (top + row) % span / span
            for x in range(left // span, (left + columns - 1) // span + 1):
                west = _uniform(y + salt, x) * (1 - down) + _uniform(y + 1 + salt, x) * down
                east = _uniform(y + salt, x + 1) * (1 - down) + _uniform(y + 1 + salt, x + 1) * down
                slope = weight * (east - west) / span
                for column in range(max(x * span - left, 0), min((x + 1) * span - left, columns)):
                    field[row, column] += weight * west + slope * (left + column - x * span)
    return field


def classes_in(top, left, rows, columns, seed=0):
    """The true class of each pixel, from 1 in the order of CLASSES, or CLOUD."""
    height, warmth, moisture, cloud = (
        _field(top, left, rows, columns, 512, 4, seed * 8 + n) for n in range(4)
    )
    classes = 2 + np.digitize(moisture, [-0.8, -0.3, 0.2, 0.6]).astype(np.uint8)
    for code, where in ((7, warmth < -0.9), (8, warmth < -1.5), (1, height < -0.5), (CLOUD, cloud > 1.6)):
        classes[where] = code
    return classes


def _pixels(kind, bands, seed, block_info=None):
    _, (top, bottom), (left, right) = block_info[None]["array-location"]
    shape, random = (bottom - top, right - left), np.random.default_rng([seed, top, left])
    five = np.array([[FILL] * 5, *CLASSES.values()])
    spectra = np.array([np.interp(np.linspace(0, 4, bands), range(5), row) for row in five], np.float32)
    noise, texture = 0, 0
    if kind == "land":
        classes, noise = classes_in(top, left, *shape, seed), 25
        texture = _field(top, left, *shape, 64, 3, seed * 8 + 4) * 0.04
    elif kind == "speckled":  # bright specks on a flat sea
        classes = np.where(random.random(shape) < 0.01, 8, 1)
    else:
        classes, noise = np.full(shape, 4), 300 * (kind == "noisy")
    if kind == "striped":  # contrast grows across each group of stripes, so merges chain along it
        across = np.arange(left, right)
        texture = (across % 2 * (across % 512) / 512).astype(np.float32)
    pixels = np.empty((bands, *shape), np.int16)
    for band in range(bands):
        values = spectra[classes, band] * (1 + texture * (1 if band < 0.4 * bands else 0.1))
        if noise:
            values += (random.random(shape, np.float32) - 0.5) * (noise * 12**0.5)
        pixels[band] = np.where(classes == CLOUD, FILL, values)
    return pixels


def _coordinates(side):
    centres = (np.arange(side) + 0.5) * min(1 / 120, 150 / side)
    return {"lat": 75 - centres, "lon": centres - 100}


def write_scene(path, side, kind="land", bands=5, seed=0):
    """Write a square int16 scene to Zarr, on a grid of about 1 km."""
    chunk = 512 if bands <= 32 else 128
    chunks = dask.array.core.normalize_chunks((bands, chunk, chunk), (bands, side, side))
    pixels = dask.array.map_blocks(
        _pixels, kind, bands, seed, chunks=chunks, meta=np.empty((0, 0, 0), np.int16)
    )
    scene = xr.Dataset(
        {"scene": (("band", "lat", "lon"), pixels)}, _coordinates(side), {"source": "generated"}
    )
    compressor = {"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "shuffle": "shuffle"}}
    encoding = {"scene": {"_FillValue": FILL, "compressors": [compressor]}}
    scene.to_zarr(path, mode="w", encoding=encoding, consolidated=False)


def write_truth(path, side, seed=0):
    """Write the classes of the `land` scene to Zarr."""

    def block(block_info=None):
        (top, bottom), (left, right) = block_info[None]["array-location"]
        return classes_in(top, left, bottom - top, right - left, seed)

    chunks = dask.array.core.normalize_chunks(1024, (side, side))
    classes = dask.array.map_blocks(block, chunks=chunks, meta=np.empty((0, 0), np.uint8))
    xr.Dataset({"truth": (("lat", "lon"), classes)}, _coordinates(side)).to_zarr(
        path, mode="w", consolidated=False
    )


def write_points(path, side, count=400, seed=0):
    """Write random cloud-free pixels of the `land` scene, with their class codes, to a CSV file."""
    places = np.random.default_rng(seed).integers(side, size=(count, 2)).tolist()
    points = [(row, column, int(classes_in(row, column, 1, 1, seed)[0, 0])) for row, column in places]
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([("row", "column", "class"), *(p for p in points if p[2] != CLOUD)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scene")
    parser.add_argument("--side", type=int, default=4096)
    parser.add_argument("--kind", choices=KINDS, default="land")
    parser.add_argument("--bands", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--labels", help="also write training points to this CSV file")
    parser.add_argument("--truth", help="also write every pixel's class to this Zarr store")
    given = parser.parse_args()
    write_scene(given.scene, given.side, given.kind, given.bands, given.seed)
    if given.labels:
        write_points(given.labels, given.side, seed=given.seed)
    if given.truth:
        write_truth(given.truth, given.side, given.seed)
