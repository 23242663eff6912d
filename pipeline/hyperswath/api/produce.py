"""What every computing function does around its stages: check, plan, lock, resume, export and publish."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from zarr.storage import LocalStore

from hyperswath import export
from hyperswath.errors import InputError
from hyperswath.runtime.memory import plan_tile
from hyperswath.runtime.options import Compute
from hyperswath.runtime.run import Run
from hyperswath.runtime.runner import open_runner
from hyperswath.scene import Scene
from hyperswath.scene.staging import stage_scene
from hyperswath.store.publish import check_output, claim, draft_path, publish
from hyperswath.store.result import ResultStore, open_store
from hyperswath.store.tiling import Tiling
from hyperswath.store.workspace import Workspace

if TYPE_CHECKING:
    import xarray as xr

Output = str | PathLike[str]


class Work(NamedTuple):
    """What is to be computed."""

    command: str
    scene: Scene
    identity: Mapping[str, Any]  # the options and the other inputs' fingerprints, as JSON values
    pixel_bytes: int  # the most that a task needs for each pixel of a tile
    inputs: Iterable[Path] = ()  # files besides the scene's, which the output must not replace


class Started(NamedTuple):
    run: Run
    scene: Scene  # the work's scene, in a form that the workers can read
    work: Path  # the claimed work folder, for `publish`


@contextmanager
def start_run(work: Work, output: Path, compute: Compute) -> Iterator[Started]:
    """Claim `output` and yield a run, which resumes an interrupted one of the same work.

    The work folder goes when the block ends well or the input proves bad, and otherwise stays for next time.
    """
    scene, inputs = work.scene, [*work.scene.files, *work.inputs]
    check_output(output, overwrite=compute.overwrite, inputs=inputs)
    identity = {"command": work.command, "scene": scene.fingerprint, "seed": compute.seed, **work.identity}
    with open_runner(compute) as runner:

        def plan(asked: int | None) -> int:
            return plan_tile(scene.grid.shape, work.pixel_bytes, runner.memory, runner.device, asked)

        tile = plan(compute.tile)
        with claim(output) as folder:
            workspace = Workspace.of(folder.resolve(), identity)
            if not compute.tile:
                # Keep the tiles of an interrupted run, unless they no longer fit.
                with suppress(InputError):
                    tile = plan(workspace.earlier_tile() or tile)
            try:
                check_output(output, overwrite=compute.overwrite, inputs=inputs)
                runner.check_visible(workspace.work)
                scratch, result, changed = workspace.enter(tile)
                if changed:
                    runner.say(
                        "The inputs or options differ from the interrupted run's, so this one starts afresh."
                    )
                tiling = Tiling(scene.grid.shape, tile)
                store = ResultStore(result, tiling, "spatial_ref" in scene.grid.coords())
                run = Run(runner, tiling, scratch, store, compute.seed)
                yield Started(run, stage_scene(run, scene) if runner.remote else scene, folder)
            except InputError:
                runner.drain()
                workspace.remove()
                raise
            except BaseException:
                runner.drain()
                raise
            workspace.remove()


Build = Callable[[Run, Scene], "xr.Dataset"]
"""Runs a command's stages. It returns the result's attributes, `summary` among them, and small variables."""


def produce(work: Work, output: Output | None, compute: Compute, build: Build) -> "xr.Dataset":
    """Build a result into `output`, or into a store that lives as long as it does, and open it lazily."""
    if output is not None:
        path = Path(output).expanduser()
        export.check_suffix(path)
        summary = _build_into(work, path, compute, build)
        return work.scene.grid.with_own_names(export.open_written(path).assign_attrs(summary=summary))
    folder = Path(tempfile.mkdtemp(prefix="hyperswath-"))
    store = LocalStore(folder / "result.zarr", read_only=True)
    weakref.finalize(store, shutil.rmtree, folder, ignore_errors=True)
    _build_into(work, store.root, compute, build)
    return work.scene.grid.with_own_names(open_store(store))


def _build_into(work: Work, output: Path, compute: Compute, build: Build) -> list[str]:
    with start_run(work, output, compute) as (run, scene, folder):
        frame = build(run, scene).assign_coords(scene.grid.coords())
        frame.attrs["summary"] = [*scene.notes, *frame.attrs["summary"], run.describe()]
        run.result.finish(frame)
        draft = run.result.path
        if output.suffix.lower() != ".zarr":
            draft = draft_path(folder, output)
            export.write(open_store(run.result.path), draft)
        publish(draft, output, folder)
    return frame.attrs["summary"]
