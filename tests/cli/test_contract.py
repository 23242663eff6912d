"""Exit statuses, streams and imports, as a script that calls the command sees them."""

import json
import subprocess
import sys

import geopandas
import numpy as np
import pytest
import rasterio
import xarray as xr

from hyperswath.cli import main
from tests.scenes import make_scene


def write_tiff(path, values, **options):
    layout = dict(zip(("count", "height", "width"), values.shape, strict=True))
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 5e6)}
    with rasterio.open(path, "w", dtype=values.dtype, **layout, **place, **options) as file:
        file.write(values)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = make_scene((100, 120)).values
    write_tiff("scene.tif", values)
    write_tiff("empty.tif", np.zeros((3, 40, 50), np.uint8), nodata=0)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "scene.tif").read_bytes()[:100_000])
    np.save("labels.npy", np.arange(35).reshape(5, 7) % 3)
    for layer in ("fields", "roads"):
        geopandas.GeoSeries.from_xy([0], [0], crs=4326).to_file("project.gpkg", layer=layer)
    (tmp_path / "taken.tif").write_text("precious")
    (tmp_path / "photos.zarr").mkdir()
    (tmp_path / "photos.zarr" / "cat.jpg").write_text("precious")
    return tmp_path


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("segment absent.tif -o out.zarr", "absent.tif does not exist"),
        ("segment cut.tif -o out.zarr", "cut.tif"),
        ("segment empty.tif -o out.tif", "empty.tif has no data"),
        ("cluster empty.tif -o out.tif", "empty.tif has no data"),
        ("segment scene.tif -o taken.tif", "--overwrite"),
        ("segment scene.tif -o scene.tif --overwrite", "also an input"),
        ("segment scene.tif -o photos.zarr --overwrite", "not a Zarr store"),
        ("segment scene.tif -o project.gpkg --overwrite", "would lose its layers fields, roads"),
        (f"segment scene.tif -o {'a' * 245}.tif", "shorter"),
        ("train scene.tif --labels labels.npy -o model.tif", ".npz"),
        ("segment scene.tif -o nowhere/out.tif", "does not exist"),
        ("segment scene.tif -o out.jpg", ".zarr"),
        ("classify scene.tif --labels labels.npy -o out.tif", "labels.npy"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(folder, capsys, command, message):
    before = snapshot(folder)
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert snapshot(folder) == before


def test_the_summary_and_the_record_of_a_run(folder, capsys):
    assert main(["segment", "scene.tif", "-o", "out.zarr", "--segment-size", "50", "--seed", "3"]) == 0
    result, printed = xr.open_zarr("out.zarr"), capsys.readouterr().out
    assert printed.startswith(f"{int(result['segment'].max())} segments")
    assert printed.endswith("Wrote out.zarr\n")
    run = json.loads(result.attrs["run"])
    assert run["inputs"] == [str(folder / "scene.tif")]
    assert (run["options"]["segment_size"], run["options"]["seed"]) == ([50], 3)
    assert run["versions"]["numpy"] == np.__version__
    assert run["seconds"]["segment tiles"] > 0


def modules_after(*arguments):
    script = "import sys; from hyperswath.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split())


def test_help_imports_nothing_heavy():
    assert not modules_after("--help") & {"numpy", "xarray", "dask", "numba", "pandas", "pydantic"}


def test_zarr_to_zarr_imports_no_gdal(folder):
    assert main(["convert", "scene.tif", "-o", "scene.zarr"]) == 0
    loaded = modules_after("segment", "scene.zarr", "-o", "out.zarr")
    assert not loaded & {"rasterio", "rioxarray", "pyogrio", "sklearn", "matplotlib", "torch"}
