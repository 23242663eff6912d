"""The speed of `classify`: with a model beside a forest's prediction, and with labels beside the imports.

    python -m tests.benchmarks.prediction [--side 4500] [--bands 5] [--labels 2000]

Ours is the whole process, Zarr to Zarr. The forest has 100 trees and the same labels, and is timed only on
predicting pixels that are already in memory, on two threads.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr
import zarr
from sklearn.ensemble import RandomForestClassifier

import hyperswath
from tests.benchmarks import datasets, harness, synthetic

OTHER_TILE = 700


def add_noise(path, deviation):
    """Make the classes overlap, as real ones do. That deepens the forest's trees, and makes context count."""
    array, random = zarr.open_array(path / "scene", mode="r+"), np.random.default_rng(0)
    for top in range(0, array.shape[1], 512):
        strip = array[:, top : top + 512]
        noise = deviation * random.standard_normal(strip.shape, np.float32)
        array[:, top : top + 512] = np.where(strip == synthetic.FILL, strip, strip + noise.astype(np.int16))


def with_model(folder, side, bands, count, noise):
    scene, points, model = folder / "scene.zarr", folder / "points.csv", folder / "model.npz"
    synthetic.write_scene(scene, side, bands=bands)
    if noise:
        add_noise(scene, noise)
    synthetic.write_points(points, side, count)
    harness.measure(harness.hyperswath("train", scene, "--labels", points, "-o", model))
    command = harness.hyperswath("classify", scene, "--model", model, "--workers", 2, "--device", "cpu")
    ours = harness.measure([*command, "-o", folder / "map.zarr"], repeats=2)
    harness.measure([*command, "-o", folder / "other.zarr", "--tile", OTHER_TILE])

    truth = synthetic.classes_in(0, 0, side, side)
    clear = truth != synthetic.CLOUD
    cube = xr.open_zarr(scene, consolidated=False, mask_and_scale=False)["scene"].values
    rows, columns, classes = np.loadtxt(points, int, delimiter=",", skiprows=1).T
    forest = RandomForestClassifier(n_jobs=2, random_state=0).fit(cube[:, rows, columns].T, classes)
    pixels = np.ascontiguousarray(cube[:, clear].T, np.float32)
    start, cpu_start = time.perf_counter(), time.process_time()
    predicted = [forest.predict(part) for part in np.array_split(pixels, len(pixels) // 100_000 + 1)]
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start

    labels, other = (xr.open_zarr(folder / name)["label"].values for name in ("map.zarr", "other.zarr"))
    harness.header(
        f"{side**2 / 1e6:.0f} Mpx x {bands} bands, noise {noise}", "Seconds", "CPU seconds", "Accuracy, %"
    )
    harness.row(
        "classify --model",
        f"{ours.seconds:.1f}",
        f"{ours.cpu_seconds:.1f}",
        f"{100 * np.mean(labels[clear] == truth[clear]):.2f}",
    )
    harness.row(
        "Forest",
        f"{seconds:.1f}",
        f"{cpu_seconds:.1f}",
        f"{100 * np.mean(np.concatenate(predicted) == truth[clear]):.2f}",
    )
    harness.row(
        "Ratio (target 5x)", f"{seconds / ours.seconds:.1f}x", f"{cpu_seconds / ours.cpu_seconds:.1f}x", ""
    )
    differing = np.argwhere(labels != other)
    near_border = np.sum(((differing + 8) % OTHER_TILE < 16).any(axis=1))
    print(f"\nPeak memory {ours.peak_bytes / 2**20:.0f} MiB.", *hyperswath.load_model(model).summary[1:])
    print(
        f"With --tile {OTHER_TILE}, {len(differing)} pixels differ, {near_border} of them near its borders."
    )


def with_labels(folder):
    scene = datasets.indian_pines()
    np.save(folder / "pines.npy", scene.cube.astype(np.uint16))
    imports = harness.measure(harness.IMPORTS, repeats=3)
    harness.header(
        "Indian Pines, classify --labels", "Seconds", "Over the imports (target 4x)", "The same in CPU time"
    )
    for title, split in (("10 a class", datasets.per_class), ("10 %", datasets.share_of_class)):
        np.save(folder / "labels.npy", split(scene, 0)[0])
        arguments = (
            "classify",
            folder / "pines.npy",
            "--labels",
            folder / "labels.npy",
            "-o",
            folder / "pines.tif",
        )
        ours = harness.measure(harness.hyperswath(*arguments), repeats=3)
        harness.row(
            title,
            f"{ours.seconds:.2f}",
            f"{ours.seconds / imports.seconds:.1f}x",
            f"{ours.cpu_seconds / imports.cpu_seconds:.1f}x",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--side", type=int, default=4500)
    parser.add_argument("--bands", type=int, default=5)
    parser.add_argument("--labels", type=int, default=2000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with_labels(Path(folder))
        for noise in (0, 300):
            with_model(Path(folder), given.side, given.bands, given.labels, noise)


if __name__ == "__main__":
    main()
