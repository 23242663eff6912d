"""Segmentation beside its peers, whole process and file to file. Orfeo ToolBox runs if it is installed."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from skimage.segmentation import slic

import hyperswath as product
from tests.benchmarks import datasets, peers
from tests.benchmarks.harness import IMPORTS, header, hyperswath, measure, row

SIZE = 190
LARGE = (7200, 7200)
ORFEO = "otbcli_LargeScaleMeanShift"


def write_landsat(path, shape=None):
    """The Landsat 8 scene below its fill, mirrored out to a larger shape if one is given."""
    with rasterio.open(next((datasets.data_folder() / "landsat8_224078").glob("*RT.TIF"))) as source:
        bands, place = source.read()[:, 552:], {"crs": source.crs, "transform": source.transform}
    if shape:
        bands = np.pad(
            bands, [(0, 0), *((0, n - m) for n, m in zip(shape, bands.shape[1:], strict=True))], "symmetric"
        )
    count, height, width = bands.shape
    layout = {"count": count, "height": height, "width": width, "dtype": bands.dtype, "tiled": True}
    with rasterio.open(path, "w", **layout, **place) as target:
        target.write(bands)
    return bands


def unexplained(bands, segments):
    """The share of the bands' variance that segment means leave."""
    segments, left, total = segments.ravel(), 0, 0
    sizes = np.maximum(np.bincount(segments), 1)
    for band in bands:
        values = band.ravel() - band.mean()
        total += values @ values
        left += values @ values - np.sum(np.bincount(segments, values) ** 2 / sizes)
    return left / total


def purity(segments, reference):
    """The share of labelled pixels that are in their segment's majority class."""
    counts = np.zeros((segments.max() + 1, reference.max() + 1))
    np.add.at(counts, (segments, reference), 1)
    return counts[:, 1:].max(axis=1).sum() / counts[:, 1:].sum()


def compare(folder, shape, names, repeats):
    scene, output = folder / "scene.tif", folder / "out.tif"
    bands = write_landsat(scene, shape)
    commands = {"hyperswath, to COG": hyperswath("segment", scene, "-o", output, "--segment-size", SIZE)}
    for name in names:
        if name == "orfeo" and shutil.which(ORFEO):
            options = f"-spatialr 5 -ranger 150 -minsize {SIZE // 4} -mode raster -mode.raster.out"
            commands[name] = [ORFEO, "-in", scene, *options.split(), output, "uint32"]
        elif name in peers.PEERS:
            commands[name] = [sys.executable, peers.__file__, name, scene, output, SIZE]

    header(
        f"Landsat 8, {bands[0].size / 1e6:.1f} Mpx", "s", "Times ours", "Peak MB", "Segments", "Unexplained"
    )
    ours = None
    for name, command in commands.items():
        cost = measure(command, repeats)
        ours = ours or cost.seconds
        with rasterio.open(output) as result:
            segments = result.read(1)
        output.unlink()
        quality = (
            f"{np.count_nonzero(np.bincount(segments.ravel())):,}",
            f"{unexplained(bands, segments):.3f}",
        )
        row(name, f"{cost.seconds:.2f}", f"{cost.seconds / ours:.1f}", cost.peak_bytes >> 20, *quality)
    cost = measure(hyperswath("segment", scene, "-o", folder / "out.zarr", "--segment-size", SIZE), repeats)
    row(
        "hyperswath, to Zarr with the table",
        f"{cost.seconds:.2f}",
        f"{cost.seconds / ours:.1f}",
        cost.peak_bytes >> 20,
        "",
        "",
    )


def indian_pines(folder):
    scene = datasets.indian_pines()
    size = scene.reference.size / 200
    runs = [
        product.segment(scene.array(), segment_size=size, seed=seed)["segment"].values for seed in range(10)
    ]
    scores = [purity(segments, scene.reference) for segments in runs]
    standard = (scene.cube - scene.cube.mean(axis=(0, 1))) / scene.cube.std(axis=(0, 1))
    peer = max(
        (slic(standard, n_segments=200, compactness=c) for c in (0.03, 0.1, 0.3, 1)),
        key=lambda segments: purity(segments, scene.reference),
    )
    header("Indian Pines", "Segments", "Purity")
    row(
        "hyperswath, ten seeds",
        np.mean([s.max() for s in runs]),
        f"{np.mean(scores):.4f} ± {np.std(scores):.3f}",
    )
    row("slic, best of four settings", peer.max(), f"{purity(peer, scene.reference):.3f}")

    np.save(folder / "pines.npy", scene.cube.astype(np.uint16))
    imports = measure(IMPORTS, 5).seconds
    header("Indian Pines, whole command", "s", "Times the imports")
    row("importing xarray, dask.array, zarr, numba and rasterio", f"{imports:.2f}", 1)
    for suffix in (".zarr", ".tif"):
        seconds = measure(
            hyperswath("segment", folder / "pines.npy", "-o", folder / f"pines{suffix}"), 5
        ).seconds
        row(f"segment, to {suffix}", f"{seconds:.2f}", f"{seconds / imports:.2f}")


def main():
    with tempfile.TemporaryDirectory() as name:
        indian_pines(Path(name))
        compare(Path(name), None, ("slic", "felzenszwalb", "orfeo"), 1)
        compare(Path(name), LARGE, ("slic",), 1)


if __name__ == "__main__":
    main()
