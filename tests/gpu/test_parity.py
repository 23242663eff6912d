"""`--device cuda` against `--device cpu`: on a real GPU where one works, and otherwise on the simulation."""

import pkgutil
import sys
from importlib import import_module

import numpy as np
import pytest

import hyperswath
import hyperswath_kernels
from hyperswath.runtime.devices import find_gpus, namespace
from hyperswath_kernels.compile import Kernel
from hyperswath_kernels.hashing import hash_keys
from tests.classification import land
from tests.scenes import make_scene
from tests.services import program

pytestmark = pytest.mark.filterwarnings("ignore:Decorator", "ignore:cupyx.jit.rawkernel is experimental")


@pytest.fixture(scope="module")
def simulation(tmp_path_factory):
    if find_gpus().found:
        yield None
        return
    if sys.platform != "linux":
        pytest.skip("the simulation is built for Linux")
    program("c++")
    from tests.gpu.simulation import SimulatedGpu

    gpu = SimulatedGpu(tmp_path_factory.mktemp("kernels"))
    with pytest.MonkeyPatch.context() as patch:
        gpu.install(patch)
        yield gpu


def on_both(function, *arguments, **options):
    results = [function(*arguments, device=device, quiet=True, **options) for device in ("cpu", "cuda")]
    assert "Ran on cuda" in results[1].attrs["summary"][-1]
    return results


@pytest.mark.parametrize(
    "scene",
    [
        make_scene((50, 60), holes=0.1),
        make_scene((40, 45), bands=30, patterns=("ramp", "stripes"), holes=0.02, wraps=True),
        make_scene((30, 30), bands=1, patterns=("flat",)),
        make_scene((1, 1)),
    ],
    ids=["holes", "many bands", "flat", "one pixel"],
)
def test_segments_are_identical(simulation, scene):
    cpu, gpu = on_both(hyperswath.segment, scene, segment_size=[6, 80], tile=32)
    np.testing.assert_array_equal(gpu["segment"], cpu["segment"])


def test_hashes_are_identical(simulation):
    keys = np.arange(0, 1 << 62, 1 << 55)
    np.testing.assert_array_equal(hash_keys(namespace("cuda").asarray(keys), 7).get(), hash_keys(keys, 7))


@pytest.mark.parametrize(("bands", "clusters"), [(3, None), (30, 7)])
def test_clusters_are_identical(simulation, bands, clusters):
    scene = make_scene((50, 60), bands, holes=0.05)
    cpu, gpu = on_both(hyperswath.cluster, scene, clusters=clusters, tile=32)
    assert cpu["cluster"].max() > 1
    np.testing.assert_array_equal(gpu["cluster"], cpu["cluster"])


@pytest.mark.parametrize(
    ("method", "side"), [("lrr-map", 12), ("lrr-map", 1), ("svm", 12), ("rbf", 12), ("random-forest", 12)]
)
def test_classes_agree(simulation, method, side):
    truth = land.fields((40, 50), side=side)
    scene = land.scene_of(truth)
    scene.values[:9, :7] = np.nan
    cpu, gpu = on_both(hyperswath.classify, scene, labels=land.draw(truth, 20), method=method, tile=32)
    assert land.accuracy(gpu, truth) > 0.85
    assert land.accuracy(gpu, cpu["label"].values) > 0.999
    np.testing.assert_allclose(gpu["confidence"], cpu["confidence"], atol=0.01)


def test_every_kernel_ran_and_compiles_without_fused_arithmetic(simulation):
    if simulation is None:
        pytest.skip("the real GPU has compiled them")
    names = [found.name for found in pkgutil.iter_modules(hyperswath_kernels.__path__)]
    modules = [import_module(f"hyperswath_kernels.{name}") for name in names]
    kernels = {
        value.function for module in modules for value in vars(module).values() if isinstance(value, Kernel)
    }
    assert {kernel.__name__ for kernel in kernels - simulation.ptx.keys()} == set()
    pricing = simulation.ptx[hyperswath_kernels.rounds._price_edges.function]
    assert "mul.rn.f64" in pricing
    assert "fma.rn.f64" not in pricing
