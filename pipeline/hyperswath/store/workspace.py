"""The work folder of a run. It outlives an interruption, and is taken up only by the same work."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hyperswath.store.scratch import Scratch


@dataclass(frozen=True)
class Workspace:
    """Each piece of work has a subfolder of its own, so that even a stray task cannot mix two."""

    work: Path
    key: str

    @classmethod
    def of(cls, work: Path, identity: Mapping[str, Any]) -> "Workspace":
        """`identity` holds everything that the result depends on, as JSON values."""
        text = json.dumps([version("hyperswath"), identity], sort_keys=True)
        return cls(work, hashlib.sha256(text.encode()).hexdigest()[:24])

    def earlier_tile(self) -> int | None:
        """The tile size with which an interrupted run began this same work."""
        return next((int(path.name.rpartition("-")[2]) for path in self.work.glob(f"run-{self.key}-*")), None)

    def enter(self, tile: int) -> tuple[Scratch, Path, bool]:
        """The scratch records, the result's path, and whether other work had to be thrown away."""
        folder = self.work / f"run-{self.key}-{tile}"
        stale = [path for path in self.work.glob("run-*") if path != folder]
        for path in stale:
            self.discard(path)
        (folder / "scratch").mkdir(parents=True, exist_ok=True)
        result = folder / "result.zarr"
        if not result.exists() and any((folder / "scratch").iterdir()):
            self.discard(folder)  # the result was published, and the run died before it cleared up
            (folder / "scratch").mkdir(parents=True)
        result.mkdir(exist_ok=True)
        return Scratch(folder / "scratch"), result, bool(stale)

    def discard(self, folder: Path) -> None:
        """Delete a run's folder. It is renamed first, so that half of one is never resumed."""
        shutil.rmtree(self.work / "trash", ignore_errors=True)
        shutil.rmtree(folder.rename(self.work / "trash"), ignore_errors=True)

    def remove(self) -> None:
        for path in self.work.glob("run-*"):
            self.discard(path)
        shutil.rmtree(self.work, ignore_errors=True)
