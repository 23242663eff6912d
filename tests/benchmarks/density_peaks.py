"""Time density peaks beside dadapy's, on Indian Pines' 21,025 pixels in 12 components.

dadapy needs NumPy 1, so it lives in an environment of its own:

    python -m venv /tmp/dadapy && /tmp/dadapy/bin/pip install dadapy
    python -m tests.benchmarks.density_peaks --peer-python /tmp/dadapy/bin/python

Each side is timed from points in memory to labels, after its imports and a warm-up, and chooses its own
number of clusters.
"""

import argparse
import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from scipy import linalg

from hyperswath_kernels.density_peaks import density_peaks
from hyperswath_kernels.neighbours import LARGEST_VALUE
from tests.benchmarks import datasets

COMPONENTS = 12

PEER = """
import os, sys, timeit, warnings
import numpy as np
from dadapy import Data

warnings.simplefilter("ignore")
points = np.load(sys.argv[1]).astype(float)

def cluster(points):
    lean = sys.argv[3] == "lean"
    data = Data(points, maxk=32 if lean else None, n_jobs=len(os.sched_getaffinity(0)))
    data.compute_distances()
    data.compute_id_2NN()
    if lean:
        data.compute_density_kNN(32)
    data.compute_clustering_ADP()

cluster(points[:500])
print(min(timeit.repeat(lambda: cluster(points), number=1, repeat=int(sys.argv[2]))))
"""
PEER_SETTINGS = {"defaults": "its defaults (adaptive density)", "lean": "a plain 32-neighbour density"}


def components():
    """Principal components, whose few wide axes suit a tree search, and noise-whitened ones, which do not."""
    cube = datasets.indian_pines().cube.astype(np.float64)
    pixels = cube.reshape(-1, cube.shape[-1]) - cube.mean(axis=(0, 1))
    noise = np.cov(np.diff(cube, axis=1).reshape(-1, cube.shape[-1]).T)
    for name, metric in (("Principal components", None), ("Noise-whitened components", noise)):
        points = pixels @ linalg.eigh(pixels.T @ pixels, metric)[1][:, ::-1][:, :COMPONENTS]
        yield name, np.rint(points * LARGEST_VALUE / np.abs(points).max()).astype(np.int16)


def peer_seconds(python, points, repeats, setting):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "points.npy"
        np.save(path, points)
        return float(subprocess.check_output([python, "-c", PEER, path, str(repeats), setting]).split()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer-python", help="an interpreter that has dadapy")
    parser.add_argument("--repeats", type=int, default=3, help="the best of this many runs is printed")
    options = parser.parse_args()

    for name, points in components():
        density_peaks(points[:500])
        ours = min(timeit.repeat(partial(density_peaks, points), number=1, repeat=options.repeats))
        print(f"{name}\n  hyperswath, one thread: {ours:.2f} s")
        for setting, description in PEER_SETTINGS.items() if options.peer_python else ():
            theirs = peer_seconds(options.peer_python, points, options.repeats, setting)
            print(f"  dadapy, all cores, {description}: {theirs:.2f} s, {theirs / ours:.1f} times as long")
    if not options.peer_python:
        print("dadapy was not run; --help says how to install it.")


if __name__ == "__main__":
    main()
