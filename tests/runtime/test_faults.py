"""Kills, full disks and rival runs. The finished result is always the undisturbed one."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hyperswath
from hyperswath.cli import main
from hyperswath.segmentation import stitching
from hyperswath.store.publish import claim
from hyperswath.store.workspace import Workspace
from tests.scenes import make_scene

SIGNALLED_RUN = """
import os, pathlib, sys
from hyperswath.cli import main

moment, number = sys.argv[1], int(sys.argv[2])
def signalling(move):
    def moved(self, target):
        if str(target).endswith(moment):
            os.kill(os.getpid(), number)
        return move(self, target)
    return moved
pathlib.Path.replace, pathlib.Path.rename = signalling(pathlib.Path.replace), signalling(pathlib.Path.rename)
sys.exit(main(sys.argv[3:]))
"""


@pytest.fixture
def job(tmp_path):
    """The arguments of a run that replaces an earlier output, and the old and new results."""
    make_scene((60, 70), holes=0.05).to_netcdf(tmp_path / "scene.nc")
    scene, output = tmp_path / "scene.nc", tmp_path / "out.zarr"
    old = hyperswath.segment(scene, output, segment_size=100, quiet=True).load()
    new = hyperswath.segment(scene, segment_size=12, quiet=True).load()
    return (
        ["segment", str(scene), "-o", str(output), "--segment-size", "12", "--tile", "16", "--overwrite"],
        old,
        new,
    )


def assert_holds(output, expected):
    xr.testing.assert_allclose(xr.open_zarr(output).load(), expected, rtol=1e-6)
    np.testing.assert_array_equal(xr.open_zarr(output)["segment"], expected["segment"])


def signalled(arguments, moment, number):
    """Run a command that signals itself as it is about to move a file whose name ends with `moment`."""
    command = [sys.executable, "-c", SIGNALLED_RUN, moment, str(int(number)), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_run_killed_at_every_stage_resumes(job, tmp_path, capsys):
    arguments, old, new = job
    for moment in ("fit", "tiles/9", "stitch 2/1", "resolve 1/3", "number/2", "write/11", "table/0"):
        assert signalled(arguments, moment, signal.SIGKILL).returncode == -signal.SIGKILL
        assert_holds(tmp_path / "out.zarr", old)
        (unfinished,) = tmp_path.glob("*partial/*/result.zarr")
        with pytest.raises((FileNotFoundError, ValueError)):
            xr.open_zarr(unfinished)
    assert main(arguments) == 0
    assert "resumed" in capsys.readouterr().out
    assert_holds(tmp_path / "out.zarr", new)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.zarr", "scene.nc"]


def test_a_kill_between_the_two_renames_loses_nothing(job, tmp_path):
    arguments, old, new = job
    assert signalled(arguments, "out.zarr", signal.SIGKILL).returncode == -signal.SIGKILL
    assert main(arguments[:-1]) == 2  # the earlier output is put back, and then is in the way
    assert_holds(tmp_path / "out.zarr", old)
    assert main(arguments) == 0
    assert_holds(tmp_path / "out.zarr", new)


def test_a_death_after_publishing_leaves_nothing_to_resume(job, tmp_path):
    arguments, _, new = job
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Workspace, "remove", lambda self: None)
        assert main(arguments) == 0
    assert_holds(tmp_path / "out.zarr", new)
    assert main(arguments) == 0
    assert_holds(tmp_path / "out.zarr", new)


def test_only_unfinished_tiles_are_redone_after_ctrl_c(job, tmp_path, monkeypatch):
    arguments, _, new = job
    interrupted = signalled(arguments, "tiles/7", signal.SIGINT)
    assert (interrupted.returncode, "Traceback" in interrupted.stderr) == (130, False)
    finished = {int(path.name) for path in tmp_path.glob("*partial/*/scratch/segment tiles/[0-9]*")}
    redone, segment_tile = set(), stitching._segment_tile
    monkeypatch.setattr(
        stitching, "_segment_tile", lambda job, tile: redone.add(tile) or segment_tile(job, tile)
    )
    assert main([*arguments[:-3], "--overwrite", "--workers", "1"]) == 0  # the tile size is remembered
    assert 7 in finished
    assert redone == set(range(20)) - finished
    assert_holds(tmp_path / "out.zarr", new)


def fill_disk(monkeypatch, after):
    """Let `after` more files reach the disk, and fail from then on."""
    left, replace = iter(range(after)), Path.replace

    def failing(draft, target):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", failing)


def test_files_damaged_by_a_power_cut_are_redone(job, tmp_path, capsys):
    arguments, _, new = job
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, 15)
        assert main(arguments) == 1
    for path in tmp_path.glob("*partial/**/*"):
        os.utime(path, (0, 0))
    for path in tmp_path.glob("*partial/*/scratch/segment tiles/1*"):
        path.write_bytes(b"")
        os.utime(path, (1000, 1000))  # before this machine started, and well after the others
    assert main(arguments) == 0
    assert "resumed" in capsys.readouterr().out
    assert_holds(tmp_path / "out.zarr", new)


def test_a_full_disk_is_reported_and_survived(job, tmp_path, capsys):
    arguments, old, new = job
    failures = 0
    while failures < 30:
        with pytest.MonkeyPatch.context() as patch:
            fill_disk(patch, 25)
            if main(arguments) == 0:
                break
        failures += 1
        assert "disk is full" in capsys.readouterr().err
        assert_holds(tmp_path / "out.zarr", old)
    assert failures > 3
    assert_holds(tmp_path / "out.zarr", new)


@pytest.mark.parametrize("change", ["pixels", "option", "seed"])
def test_changed_work_is_not_mixed_with_old_tiles(job, tmp_path, capsys, change):
    arguments, _, _ = job
    with pytest.MonkeyPatch.context() as patch:
        fill_disk(patch, 15)
        assert main(arguments) == 1
    options = {"option": {"segment_size": 30}, "seed": {"seed": 4}}.get(change, {})
    if change == "pixels":
        make_scene((60, 70), holes=0.05, seed=1).to_netcdf(tmp_path / "other.nc")
        (tmp_path / "other.nc").replace(tmp_path / "scene.nc")
    options = {"segment_size": 12, "tile": 16} | options
    hyperswath.segment(tmp_path / "scene.nc", tmp_path / "out.zarr", overwrite=True, **options)
    assert "starts afresh" in capsys.readouterr().err
    assert_holds(tmp_path / "out.zarr", hyperswath.segment(tmp_path / "scene.nc", **options).load())


def test_a_second_run_on_one_output_is_refused(job, tmp_path):
    arguments, old, _ = job
    with claim(tmp_path / "out.zarr", overwrite=True) as claimed:
        work = claimed.work
        (work / "theirs").touch()
        rival = subprocess.run(
            [sys.executable, "-m", "hyperswath", *arguments], capture_output=True, text=True
        )
        assert (work / "theirs").exists()
    assert (rival.returncode, "Another run is writing" in rival.stderr) == (2, True)
    assert_holds(tmp_path / "out.zarr", old)
