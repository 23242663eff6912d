"""Time `assess` and `sample` on wall-to-wall labels, beside scikit-learn in memory.

python -m tests.benchmarks.assessment [SIDE...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from tests.benchmarks.harness import header, hyperswath, measure, row

PEER = """
import sys, rasterio
from sklearn.metrics import confusion_matrix
print(confusion_matrix(*(rasterio.open(path).read(1).ravel() for path in sys.argv[1:])))
"""
PEER_PIXELS = 10**8
"""Past this, the peer needs more memory than a laptop has."""


def write_patches(path, side, shift):
    """Twelve classes in square patches, moved sideways by `shift` pixels."""
    patches = np.random.default_rng(0).integers(1, 13, (side // 16 + 2,) * 2, np.uint8)
    profile = {"crs": "EPSG:32622", "transform": Affine(10, 0, 300_000, 0, -10, 900_000), "dtype": "uint8"}
    with rasterio.open(
        path, "w", "GTiff", side, side, 1, tiled=True, compress="deflate", zlevel=1, **profile
    ) as raster:
        for top in range(0, side, 1024):
            rows = np.arange(top, min(top + 1024, side))
            strip = patches[rows // 16].repeat(16, 1)[:, shift : shift + side]
            raster.write(strip, 1, window=((top, rows[-1] + 1), (0, side)))


def main(sides):
    header("Mpx", "Command", "Time, s", "CPU, s", "Peak, MB")
    for side in sides:
        with tempfile.TemporaryDirectory() as folder:
            map, truth = Path(folder, "map.tif"), Path(folder, "truth.tif")
            write_patches(map, side, 0)
            write_patches(truth, side, 2)
            commands = {
                "assess": hyperswath("assess", map, "--reference", truth),
                "sample": hyperswath("sample", map, "-n", 1000, "-o", Path(folder, "points.gpkg")),
            }
            if side**2 <= PEER_PIXELS:
                commands["scikit-learn"] = [sys.executable, "-c", PEER, truth, map]
            for name, command in commands.items():
                cost = measure(command)
                row(
                    side**2 // 10**6,
                    name,
                    f"{cost.seconds:.1f}",
                    f"{cost.cpu_seconds:.1f}",
                    cost.peak_bytes // 10**6,
                )


if __name__ == "__main__":
    main([int(side) for side in sys.argv[1:]] or [10_000, 32_000])
