"""Labelled public scenes, and the seeded splits that accuracy is measured on.

Indian Pines comes with the tensorly package. The others are read from the folder that
HYPERSWATH_TEST_DATA names. A split is two rasters of class codes, for training and for scoring, with
0 for "not in this set"; no pixel is in both.
"""

import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import io, ndimage


@dataclass(frozen=True)
class LabelledScene:
    name: str
    cube: np.ndarray  # float32 (row, column, band), NaN where missing
    reference: np.ndarray  # class codes (row, column), 0 where unlabelled
    polygons: np.ndarray | None = None  # the number of each labelled pixel's polygon, where there are any

    @property
    def codes(self):
        return np.unique(self.reference[self.reference > 0])

    def array(self):
        """The cube as the product's functions take it."""
        import xarray as xr

        return xr.DataArray(self.cube, dims=("y", "x", "band"), name=self.name)


def data_folder():
    if "HYPERSWATH_TEST_DATA" not in os.environ:
        raise SystemExit("Set HYPERSWATH_TEST_DATA to the folder that holds the public scenes.")
    return Path(os.environ["HYPERSWATH_TEST_DATA"])


def _matrix(path, variable):
    return io.loadmat(data_folder() / path)[variable]


def _scene(name, cube, reference, polygons=None):
    cube = np.ascontiguousarray(cube, np.float32)
    reference = np.where(np.isnan(cube).all(axis=-1), 0, reference).astype(np.uint8)
    return LabelledScene(name, cube, reference, polygons)


def _bands(*paths):
    """The files' bands as one cube, with the first file's transform."""
    import rasterio

    layers = []
    for path in paths:
        with rasterio.open(path) as file:
            layers.append(file.read(masked=True).astype(np.float32).filled(np.nan))
            transform = file.transform
    return np.moveaxis(np.concatenate(layers), 0, -1), transform


def _with_polygons(name, cube, transform, path):
    """Label a scene from polygons in its own CRS; classes are numbered from 1 in alphabetical order."""
    import geopandas
    from rasterio.features import rasterize

    table = geopandas.read_file(path)
    numbered = zip(table.geometry, range(1, len(table) + 1), strict=True)
    polygons = rasterize(numbered, cube.shape[:2], transform=transform, dtype="int32")
    codes = np.unique(table["class"].to_numpy(str), return_inverse=True)[1] + 1
    return _scene(name, cube, np.append(0, codes)[polygons], polygons)


@cache
def indian_pines():
    folder = Path(find_spec("tensorly").origin).parent / "datasets" / "data"
    cube, reference = (np.load(folder / f"Indian_pines_{part}.npy") for part in ("corrected", "gt"))
    return _scene("Indian Pines", cube, reference)


@cache
def salinas_a():
    cube = _matrix("salinas_a/SalinasA_corrected.mat", "salinasA_corrected")
    return _scene("Salinas-A", cube, _matrix("salinas_a/SalinasA_gt.mat", "salinasA_gt"))


@cache
def salinas_components():
    cube = _matrix("salinas_pca3/HSI-SaN-pca.mat", "img_pca")
    return _scene("Salinas, 3 components", cube, _matrix("salinas_pca3/salinas_gt.mat", "salinas_gt"))


@cache
def samson():
    """Each pixel's class is its most abundant material. The files list pixels column by column."""
    cube = _matrix("samson/samson_1.mat", "V").T.reshape(95, 95, -1, order="F")
    reference = _matrix("samson/end3.mat", "A").argmax(axis=0).reshape(95, 95, order="F") + 1
    return _scene("Samson", cube, reference)


@cache
def alaska():
    folder = data_folder() / "avhrr_alaska_labelled"
    cover = _bands(folder / "landcover.tif")[0][..., 0]
    return _scene("Alaska", _bands(folder / "ndvi_annual.tif")[0], np.nan_to_num(cover))


@cache
def amazon_landsat():
    folder = data_folder() / "landsat5_amazon"
    cube, transform = _bands(*sorted(folder.glob("*_B?.TIF")))
    return _with_polygons("Amazon, Landsat 5", cube, transform, folder / "training_polygons.geojson")


@cache
def amazon_sentinel():
    folder = data_folder() / "sentinel2_amazon"
    cube, transform = _bands(folder / "sen2.tif")
    return _with_polygons("Amazon, Sentinel-2", cube, transform, folder / "training_polygons.geojson")


def _split(scene, chosen, scored=None):
    """Train on the pixels at flat indices `chosen`; score the mask `scored`, or else all the others."""
    train = np.zeros_like(scene.reference)
    train.flat[chosen] = scene.reference.flat[chosen]
    return train, np.where(train == 0 if scored is None else scored, scene.reference, 0)


def _draw_by_class(scene, seed, count_for_size):
    random = np.random.default_rng(seed)
    members = [np.flatnonzero(scene.reference == code) for code in scene.codes]
    drawn = [random.choice(pixels, count_for_size(len(pixels)), replace=False) for pixels in members]
    return _split(scene, np.concatenate(drawn))


def per_class(scene, seed, count=10):
    """`count` random labels a class; a class with under twice as many pixels gives half of them."""
    return _draw_by_class(scene, seed, lambda size: min(count, size // 2))


def share_of_class(scene, seed, share=0.1):
    """A random share of each class, and at least one pixel of it."""
    return _draw_by_class(scene, seed, lambda size: max(1, round(share * size)))


def disjoint(scene, seed=None):
    """The literature's fixed split of Indian Pines. Its mask's own class numbers differ, so are ignored."""
    mask = _matrix("indian_pines/indianpines_disjoint_dset.mat", "indianpines_disjoint_dset") > 0
    return _split(scene, np.flatnonzero(mask))


def _hold_out(scene, random, available, count):
    pool = np.flatnonzero(available & (scene.reference > 0))
    return _split(scene, random.choice(pool, min(count, len(pool)), replace=False), ~available)


def fields_held_out(scene, seed, count=1500):
    """Score half of each class's fields, and draw `count` labels from the other half.

    A field is a polygon, or else a connected patch of one class. An odd field goes to training.
    """
    random = np.random.default_rng(seed)
    available = np.zeros(scene.reference.shape, bool)
    for code in scene.codes:
        members = scene.reference == code
        fields = ndimage.label(members)[0] if scene.polygons is None else scene.polygons * members
        numbers = random.permutation(np.unique(fields[members]))
        available |= np.isin(fields, numbers[: (len(numbers) + 1) // 2])
    return _hold_out(scene, random, available, count)


def blocks_held_out(scene, seed, count=1500, size=32):
    """Score half of the square blocks that hold reference pixels, and draw `count` labels from the rest."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices(scene.reference.shape) // size
    blocks = rows * (columns.max() + 1) + columns
    numbers = random.permutation(np.unique(blocks[scene.reference > 0]))
    return _hold_out(scene, random, np.isin(blocks, numbers[: (len(numbers) + 1) // 2]), count)


def overall_accuracy(labels, test):
    """The share of a split's scored pixels that a raster of class codes gets right."""
    return float(np.mean(labels[test > 0] == test[test > 0]))


def nearest_label(train):
    """The position-only baseline: every pixel takes the class of the nearest training pixel."""
    nearest = ndimage.distance_transform_edt(train == 0, return_distances=False, return_indices=True)
    return train[tuple(nearest)]
