"""Intermediate arrays on disk. A record is there whole or not at all, which is what lets a run resume."""

import io
import zipfile
from dataclasses import dataclass

import numpy as np
from numcodecs import blosc

from hyperswath.store.locations import Location, make_folder, names_in, write_atomically

Record = dict[str, np.ndarray]


@dataclass(frozen=True)
class Scratch:
    """A folder of records, each a set of named arrays. A stage's records are named `stage/index`."""

    folder: Location

    def save(self, name: str, /, **arrays: np.ndarray) -> None:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for key, array in arrays.items():
                archive.writestr(key, _pack(np.asarray(array)))
        make_folder((self.folder / name).parent)
        write_atomically(self.folder / name, content.getvalue(), durable=False)

    def load(self, name: str, *keys: str) -> Record:
        """The named arrays of a record, or all of them. Keys that the record lacks are left out."""
        with (self.folder / name).open("rb") as file, zipfile.ZipFile(file) as archive:
            wanted = [key for key in archive.namelist() if not keys or key in keys]
            return {key: np.load(io.BytesIO(blosc.decompress(archive.read(key)))) for key in wanted}

    def keys(self, name: str) -> list[str]:
        with (self.folder / name).open("rb") as file, zipfile.ZipFile(file) as archive:
            return archive.namelist()

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def finished(self, stage: str) -> set[int]:
        """The indices of the records that a stage has saved."""
        return {int(name) for name in names_in(self.folder / stage) if name.isdigit()}


def _pack(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return blosc.compress(buffer.getvalue(), b"lz4", 5, blosc.SHUFFLE, typesize=min(array.itemsize, 8))
