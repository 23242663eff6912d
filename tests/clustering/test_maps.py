"""What `cluster` finds, and that tiles and schedulers do not change it."""

import tracemalloc

import numpy as np
import pytest
import xarray as xr
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperswath
from hyperswath.clustering import assignment, description
from hyperswath.segmentation.tiles import pixel_bytes
from tests.benchmarks import datasets
from tests.benchmarks.clustering import kmeans, scores
from tests.scenes import make_scene, scenes


def cluster(scene, **options):
    return hyperswath.cluster(scene, quiet=True, **options)["cluster"].values


def farmland(bands, noise=0.6, side=120, seed=0):
    """Fields of four crops and a road two pixels wide, under heavy noise; and each pixel's class."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices((side, side))
    truth = random.choice([1, 1, 2, 3, 4], (side, side))[rows // 17, (columns + rows // 3) // 23]
    truth[columns % 50 // 2 == 10] = 5
    spectra = np.linalg.qr(random.normal(size=(bands, 5)))[0] * [2, 2, 2, 2, 5]
    values = 10 + spectra[:, truth - 1] + random.normal(0, noise, (bands, side, side))
    return xr.DataArray(values, dims=("band", "y", "x")), truth


@settings(max_examples=30)
@given(
    scene=scenes(),
    tile=st.sampled_from([4, 7, 13]),
    workers=st.integers(1, 3),
    clusters=st.sampled_from([None, 3, 40]),
    sampled=st.sampled_from([60, description.SAMPLE_PIXELS]),
)
def test_every_tiling_gives_the_same_map(scene, tile, workers, clusters, sampled):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(description, "SAMPLE_PIXELS", sampled)
        whole = cluster(scene, clusters=clusters)
        tiled = hyperswath.cluster(scene, clusters=clusters, tile=tile, workers=workers, quiet=True)
    np.testing.assert_array_equal(tiled["cluster"], whole)
    np.testing.assert_array_equal(whole == 0, scene.isnull().all("band"))
    assert tiled.attrs["cluster_pixels"] == np.bincount(whole.ravel())[1:].tolist()
    assert min(tiled.attrs["cluster_pixels"]) > 0


def test_worker_processes_give_the_same_map():
    scene = make_scene((90, 100), holes=0.05)
    expected = cluster(scene, clusters=6)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        result = hyperswath.cluster(scene, clusters=6, tile=37, quiet=True)
    assert "2 workers" in result.attrs["summary"][-1]
    np.testing.assert_array_equal(result["cluster"], expected)


@pytest.mark.parametrize("bands", [5, 40])
@pytest.mark.parametrize("clusters", [5, None])
def test_noisy_fields_and_a_narrow_road_are_recovered(bands, clusters):
    scene, truth = farmland(bands)
    found = cluster(scene, clusters=clusters)
    assert found.max() == 5
    assert scores(found, truth)[0] > 97
    road = np.bincount(found[truth == 5]).argmax()
    assert np.mean(found[truth == 5] == road) > 0.95
    assert np.mean(truth[found == road] == 5) > 0.95
    assert np.bincount(found.ravel()).argmax() == 1


def test_hot_pixels_do_not_disturb_the_rest():
    scene, truth = farmland(5)
    hot = np.random.default_rng(0).random(scene.shape) < 0.0005
    assert scores(cluster(scene.where(~hot, 200), clusters=5), truth)[0] > 95


def test_fewer_clusters_are_unions_of_more():
    scene, _ = farmland(5)
    many, few = cluster(scene, clusters=12), cluster(scene, clusters=3)
    assert (many.max(), few.max()) == (12, 3)
    assert len(np.unique(np.stack([many.ravel(), few.ravel()]), axis=1).T) == 12


def test_noise_is_one_cluster():
    noise = xr.DataArray(np.random.default_rng(0).normal(size=(4, 90, 90)), dims=("band", "y", "x"))
    assert cluster(noise).max() == 1


@pytest.mark.parametrize("values", [1, 3])
def test_a_scene_of_few_values_gives_that_many_clusters_and_says_so(values):
    truth = np.repeat(np.arange(1, values + 1), 30) * np.ones((60, 1), int)
    scene = xr.DataArray(np.stack([truth, 10 - truth]), dims=("band", "y", "x"))
    result = hyperswath.cluster(scene, clusters=8, quiet=True)
    assert scores(result["cluster"].values, truth)[0] == 100
    assert any("not 8" in line for line in result.attrs["summary"])


@pytest.mark.parametrize("bands", [1, 3, 16])
def test_measured_memory_is_within_the_plan(bands):
    noise = np.random.default_rng(0).normal(size=(bands, 600, 600)).astype(np.float32)
    scene, tile = xr.DataArray(noise, dims=("band", "y", "x")), 512
    cluster(scene[:, :30, :30], tile=20)  # loading the kernels is not a tile's cost
    tracemalloc.start()
    cluster(scene, tile=tile, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= pixel_bytes(bands) * tile**2


def test_a_run_that_fails_resumes_with_its_unfinished_tiles(tmp_path, monkeypatch):
    scene, assign, assigned = make_scene((40, 40)), assignment._assign_tile, []
    scene.to_netcdf(tmp_path / "scene.nc")

    def failing_once(job, tile):
        assigned.append(tile)
        if len(assigned) == 3:
            raise OSError("injected")
        return assign(job, tile)

    expected = cluster(scene, clusters=4)
    monkeypatch.setattr(assignment, "_assign_tile", failing_once)
    options = {"clusters": 4, "tile": 20, "workers": 1, "decision_graph": tmp_path / "graph.png"}
    with pytest.raises(OSError, match="injected"):
        cluster(tmp_path / "scene.nc", output=tmp_path / "out.zarr", **options)
    assert not (tmp_path / "out.zarr").exists() and not (tmp_path / "graph.png").exists()
    resumed = cluster(tmp_path / "scene.nc", output=tmp_path / "out.zarr", **options)
    np.testing.assert_array_equal(resumed, expected)
    assert len(assigned) == 5
    assert (tmp_path / "graph.png").exists()


@pytest.mark.parametrize("load", [datasets.indian_pines, datasets.samson, datasets.amazon_landsat])
def test_better_than_kmeans_on_public_scenes(public_data, load):
    scene = load()
    count = len(scene.codes)
    peers = [scores(kmeans(scene, 0, count, scaled), scene.reference)[0] for scaled in (False, True)]
    assert scores(cluster(scene.array(), clusters=count), scene.reference)[0] > max(peers)
