"""Put a finished output in place without ever exposing half of one, or losing the one before."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hyperswath.errors import InputError

SIDECAR_SUFFIXES = (".aux.xml", ".ovr", "-wal", "-shm")
"""Files beside an output that GDAL and SQLite read as part of it."""


def check_output(output: Path, *, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that cannot be written, or whose writing would destroy something."""
    if not output.parent.is_dir():
        raise InputError(
            f"Cannot write {output}: the folder {output.parent} does not exist. Create it first."
        )
    if not os.access(output.parent, os.W_OK):
        raise InputError(f"Cannot write {output}: the folder {output.parent} is read-only. Choose another.")
    if not output.exists():
        return
    if any(Path(path).resolve().is_relative_to(output.resolve()) for path in inputs):
        raise InputError(f"{output} is also an input. Choose another output.")
    if not overwrite:
        raise InputError(f"{output} already exists. Pass --overwrite to replace it, or choose another name.")
    if output.is_dir() and any(output.iterdir()) and not _is_zarr(output):
        raise InputError(
            f"{output} is a folder but not a Zarr store, so it is left alone. Choose another name."
        )


def _is_zarr(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("zarr.json", ".zgroup", ".zarray"))


@contextmanager
def claim(output: Path) -> Iterator[Path]:
    """Hold the sole right to write `output`, and yield the work folder beside it.

    The operating system drops the lock if the process dies. The folder stays until the caller removes it.
    """
    work = output.with_name(f"{output.name}.hyperswath-partial")
    lock = FileLock(output.with_name(f".{output.name}.hyperswath-lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {output}. Wait for it, or choose another output.") from None
    try:
        if (work / "previous").exists() and not output.exists():
            (work / "previous").rename(output)  # a run died between the two renames of `publish`
        work.mkdir(exist_ok=True)
        yield work
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def publish(draft: Path, output: Path, work: Path) -> None:
    """Move a finished file or store from the claimed work folder to `output`, with its sidecars."""
    if draft.is_file():
        sync(draft)
    if output.exists() and (draft.is_dir() or output.is_dir()):
        shutil.rmtree(work / "previous", ignore_errors=True)
        output.rename(work / "previous")  # no rename replaces a folder
    # The old sidecars go first and the new ones last, so that no map is ever read with another's names.
    for suffix in SIDECAR_SUFFIXES:
        Path(f"{output}{suffix}").unlink(missing_ok=True)
    draft.replace(output)
    for suffix in SIDECAR_SUFFIXES:
        if Path(f"{draft}{suffix}").exists():
            Path(f"{draft}{suffix}").replace(f"{output}{suffix}")


def sync(path: Path) -> None:
    """Wait until a file's content is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(output: Path, overwrite: bool, *, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a path of the same name to write, which becomes `output` if the block ends well."""
    output, inputs = Path(output).expanduser(), list(inputs)
    check_output(output, overwrite=overwrite, inputs=inputs)
    with claim(output) as work:
        check_output(output, overwrite=overwrite, inputs=inputs)
        try:
            yield draft_path(work, output)
            publish(work / "draft" / output.name, output, work)
        finally:
            if output.exists() or not (work / "previous").exists():
                shutil.rmtree(work, ignore_errors=True)


def draft_path(work: Path, output: Path) -> Path:
    """A path named like `output`, in a fresh folder under the work folder."""
    shutil.rmtree(work / "draft", ignore_errors=True)
    (work / "draft").mkdir()
    return work / "draft" / output.name
