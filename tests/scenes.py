"""Small made-up scenes that are hard on tile borders."""

import numpy as np
import xarray as xr
from hypothesis import strategies as st

PATTERNS = ("noise", "flat", "ramp", "stripes", "fields", "horseshoe", "specks")


def pattern(name, shape, rng):
    rows, columns = np.indices(shape)
    if name == "noise":
        return rng.normal(0, 30, shape)
    if name == "ramp":
        return rows * rng.uniform(0, 5) + columns**2 * rng.uniform(0, 1)
    if name == "stripes":
        along = (rows, columns)[rng.integers(2)]
        return along % 2 * (along + 1.0) * 5
    if name == "fields":
        return rng.uniform(0, 200, shape)[rows // rng.integers(2, 9), columns // rng.integers(2, 9)]
    if name == "horseshoe":  # rings cut open, which cross any border twice
        radius = np.hypot(rows - shape[0] / 2, columns - shape[1] / 2)
        return 100.0 * ((radius // 2 % 2 == 1) & (rows != shape[0] // 2))
    if name == "specks":
        return 500.0 * (rng.random(shape) < 0.03)
    return np.zeros(shape)


def make_scene(shape=(40, 50), bands=3, patterns=("fields", "noise"), holes=0.0, wraps=False, seed=0):
    rng = np.random.default_rng(seed)
    layers = [pattern(name, shape, rng) for name in patterns]
    values = 1000 + np.einsum("bp,pyx->byx", rng.uniform(0.2, 1, (bands, len(layers))), layers)
    if holes:
        keep = values[:, -1, -1].copy()
        values[:, rng.random(shape) < holes] = np.nan
        values[:, : shape[0] // 2, : shape[1] // 3] = np.nan
        values[rng.random(values.shape) < holes / 4] = np.nan
        values[:, -1, -1] = keep
    scene = xr.DataArray(values.astype(np.float32), dims=("band", "y", "x"))
    if wraps:
        return scene.rename(y="lat", x="lon").assign_coords(
            lat=np.linspace(60, -60, shape[0]), lon=(np.arange(shape[1]) + 0.5) * 360 / shape[1] - 180
        )
    return scene


@st.composite
def scenes(draw, side=22):
    wraps = draw(st.booleans())
    least = 3 if wraps else 1
    return make_scene(
        shape=(draw(st.integers(least, side)), draw(st.integers(least, side))),
        bands=draw(st.sampled_from([1, 3, 20])),
        patterns=draw(st.lists(st.sampled_from(PATTERNS), min_size=1, max_size=2)),
        holes=draw(st.sampled_from([0, 0, 0.1, 0.4])),
        wraps=wraps,
        seed=draw(st.integers(0, 999)),
    )
