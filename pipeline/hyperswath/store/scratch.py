"""Intermediate arrays on disk. A record is there whole or not at all, which is what lets a run resume."""

import io
import os
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numcodecs import blosc

Record = dict[str, np.ndarray]


@dataclass(frozen=True)
class Scratch:
    """A folder of records, each a set of named arrays. A stage's records are named `stage/index`."""

    folder: Path

    def save(self, name: str, /, **arrays: np.ndarray) -> None:
        target = self.folder / name
        target.parent.mkdir(exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}")
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                for key, array in arrays.items():
                    archive.writestr(key, _pack(np.asarray(array)))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)

    def load(self, name: str, *keys: str) -> Record:
        """The named arrays of a record, or all of them. Keys that the record lacks are left out."""
        with zipfile.ZipFile(self.folder / name) as archive:
            wanted = [key for key in archive.namelist() if not keys or key in keys]
            return {key: np.load(io.BytesIO(blosc.decompress(archive.read(key)))) for key in wanted}

    def keys(self, name: str) -> list[str]:
        with zipfile.ZipFile(self.folder / name) as archive:
            return archive.namelist()

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def finished(self, stage: str) -> set[int]:
        """The indices of the records that a stage has saved."""
        return {int(path.name) for path in (self.folder / stage).glob("[0-9]*")}


def _pack(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return blosc.compress(buffer.getbuffer(), b"lz4", 5, blosc.SHUFFLE, typesize=min(array.itemsize, 8))
