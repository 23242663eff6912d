"""The low-rank solver beside inexact ALM, on Indian Pines with 160 labelled pixels as atoms.

    python -m tests.benchmarks.lrr

Both run in float32 on one thread, and are timed for just the iterations that bring them within 0.2 % of the
optimum. ALM takes its singular values from the small Gram matrix, and the best of several penalties.
"""

import time
import tracemalloc
from itertools import count, islice, product

import numpy as np
from threadpoolctl import threadpool_limits

from hyperswath_kernels import lrr
from tests.benchmarks import datasets, harness

CLOSE_ENOUGH = 1.002
PENALTIES = list(product((1, 0.3, 0.1), (1.05, 1.2, 1.4)))


def objective(codes, pixels, dictionary, weight):
    codes = codes.astype(np.float64)
    nuclear_norm = np.sqrt(np.abs(np.linalg.eigvalsh(codes @ codes.T))).sum()
    return nuclear_norm + weight * np.linalg.norm(pixels - dictionary @ codes, axis=0).sum()


def inexact_alm(pixels, dictionary, weight, penalty, growth):
    """Yield each iteration's codes and their low-rank copy, either of which may be the better answer."""
    inverse = np.linalg.inv(np.eye(dictionary.shape[1]) + dictionary.T @ dictionary).astype(np.float32)
    codes, copy_dual = np.zeros((2, dictionary.shape[1], pixels.shape[1]), np.float32)
    errors, dual = np.zeros((2, *pixels.shape), np.float32)
    while True:
        target = codes + copy_dual
        values, vectors = np.linalg.eigh((target @ target.T).astype(np.float64))
        kept = values > penalty**-2
        left = (vectors[:, kept] * (1 - 1 / (penalty * np.sqrt(values[kept])))).astype(np.float32)
        low_rank = left @ (vectors[:, kept].T.astype(np.float32) @ target)
        shifted = pixels + dual
        codes = inverse @ (dictionary.T @ (shifted - errors) + low_rank - copy_dual)
        shifted -= dictionary @ codes
        lengths = np.sqrt(np.einsum("bp,bp->p", shifted, shifted))
        errors = shifted * np.maximum(1 - weight / penalty / lengths, 0)
        dual = (shifted - errors) / growth
        copy_dual = (copy_dual + codes - low_rank) / growth
        penalty *= growth
        yield codes, low_rank


def cost(function):
    """The least CPU seconds of three calls, and the peak bytes allocated."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        function()
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


def compare(pixels, dictionary, fidelity):
    weight = fidelity / pixels.shape[1] ** 0.5
    goal = CLOSE_ENOUGH * lrr.fit(dictionary, [pixels], weight, tolerance=1e-5).objective

    def ours(iterations):
        return lrr.fit(dictionary, [pixels], weight, tolerance=0, most_iterations=iterations)

    needed = next(
        n
        for n in count(1)
        if objective(lrr.encode(ours(n).coder, pixels), pixels, dictionary, weight) <= goal
    )
    fewest, best = 60, None
    for setting in PENALTIES:
        for n, answers in enumerate(islice(inexact_alm(pixels, dictionary, weight, *setting), fewest - 1), 1):
            if min(objective(codes, pixels, dictionary, weight) for codes in answers) <= goal:
                fewest, best = n, setting
                break
    seconds, peak = cost(lambda: ours(needed))
    peer_seconds, peer_peak = cost(
        lambda: next(islice(inexact_alm(pixels, dictionary, weight, *best), fewest - 1, None))
    )
    harness.row(
        fidelity,
        f"{seconds:.2f} s, {needed} iterations, {peak / 2**20:.0f} MiB",
        f"{peer_seconds:.2f} s, {fewest} iterations, {peer_peak / 2**20:.0f} MiB, mu and rho {best}",
        f"{peer_seconds / seconds:.1f}x",
    )


def main():
    scene = datasets.indian_pines()
    pixels = np.ascontiguousarray(scene.cube.reshape(-1, scene.cube.shape[-1]).T)
    pixels /= np.linalg.norm(pixels, axis=0)
    dictionary = pixels[:, np.flatnonzero(datasets.per_class(scene, 0)[0])]
    harness.header("Weight x sqrt(pixels)", "hyperswath", "Inexact ALM", "Ratio (target 3x)")
    with threadpool_limits(1):
        for fidelity in (5, 15, 50):
            compare(pixels, dictionary, fidelity)


if __name__ == "__main__":
    main()
