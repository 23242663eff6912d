"""Score `cluster` beside k-means on the labelled scenes, over ten seeds.

    python -m tests.benchmarks.clustering [--seeds N | --sides PX...]

Each method is told the number of classes, and scored by the best one-to-one match of clusters to classes.
The last column is the number that `cluster` chooses when it is not told.
"""

import argparse
import sys
import tempfile

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

import hyperswath
from tests.benchmarks import datasets, synthetic
from tests.benchmarks.harness import header, measure, row
from tests.benchmarks.harness import hyperswath as command

SCENES = (
    datasets.indian_pines,
    datasets.salinas_a,
    datasets.samson,
    datasets.salinas_components,
    datasets.amazon_landsat,
    datasets.amazon_sentinel,
    datasets.alaska,
)
GENERATED_SIDE = 1024
KMEANS_PIXELS = 20_000


def scores(clusters, reference):
    """Best-match accuracy in per cent, and normalised mutual information, over the labelled pixels."""
    truth, found = reference[reference > 0], clusters[reference > 0]
    table = contingency_matrix(truth, found)
    matched = table[linear_sum_assignment(table, maximize=True)].sum()
    return 100 * matched / len(truth), normalized_mutual_info_score(truth, found)


def ours(scene, seed, count):
    return hyperswath.cluster(scene.array(), clusters=count, seed=seed, quiet=True)["cluster"].values


def kmeans(scene, seed, count, standardise):
    present = ~np.isnan(scene.cube).all(axis=-1)
    pixels = scene.cube[present] - np.nanmean(scene.cube[present], axis=0)
    pixels = np.nan_to_num(pixels / np.nanstd(pixels, axis=0) if standardise else pixels)
    sample = np.random.default_rng(seed).permutation(pixels)[:KMEANS_PIXELS]
    clusters = np.zeros(present.shape, int)
    clusters[present] = 1 + KMeans(count, n_init=3, random_state=seed).fit(sample).predict(pixels)
    return clusters


def cell(scene, maps):
    accuracy, information = np.transpose([scores(clusters, scene.reference) for clusters in maps])
    return f"{accuracy.mean():.1f} ± {accuracy.std():.1f} ({information.mean():.2f})"


def generated():
    """Coasts, seven land classes and cloud gaps."""
    with tempfile.TemporaryDirectory() as folder:
        synthetic.write_scene(f"{folder}/scene.zarr", GENERATED_SIDE)
        cube = xr.open_zarr(f"{folder}/scene.zarr", consolidated=False)["scene"].transpose(..., "band").values
    truth = synthetic.classes_in(0, 0, GENERATED_SIDE, GENERATED_SIDE)
    return datasets.LabelledScene("Generated, 5 bands", cube, truth)


def accuracy(seeds):
    header("Scene", "Classes", "`cluster`", "k-means", "k-means, standardised", "Own count")
    for scene in (load() for load in (*SCENES, generated)):
        count = len(scene.codes)
        chosen = [ours(scene, seed, None).max() for seed in seeds]
        peers = ([kmeans(scene, seed, count, scaled) for seed in seeds] for scaled in (False, True))
        maps = [[ours(scene, seed, count) for seed in seeds], *peers]
        row(scene.name, count, *(cell(scene, found) for found in maps), f"{min(chosen)} to {max(chosen)}")


def cost(sides):
    header("5 bands, Zarr to Zarr, Mpx", "s", "CPU s", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        scene = f"{folder}/scene.zarr"
        for side in sides:
            measure([sys.executable, "-m", "tests.benchmarks.synthetic", scene, "--side", side])
            used = measure(command("cluster", scene, "-o", f"{folder}/out.zarr"))
            row(
                f"{side**2 / 1e6:.0f}",
                f"{used.seconds:.1f}",
                f"{used.cpu_seconds:.1f}",
                used.peak_bytes >> 20,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--sides", type=int, nargs="+", help="instead, time generated scenes of these sides")
    given = parser.parse_args()
    if given.sides:
        cost(given.sides)
    else:
        accuracy(range(given.seeds))
