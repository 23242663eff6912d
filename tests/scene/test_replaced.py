import numpy as np

from hyperswath.scene import load_scene
from tests.scenes import make_scene


def test_a_replaced_netcdf_file_is_read_anew_while_the_old_one_is_open(tmp_path):
    opened = []
    for seed in (0, 1):
        make_scene(seed=seed).to_netcdf(tmp_path / "draft.nc")
        opened.append(load_scene((tmp_path / "draft.nc").replace(tmp_path / "scene.nc")))
        np.testing.assert_array_equal(opened[-1].read(opened[-1].grid.window), make_scene(seed=seed))
