"""Telling a full disk from other failures of GDAL, which reports them all alike."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NEARLY_FULL_BYTES = 4 << 20


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Raise a failure to write `path` as the operating system's error, when its disk is full."""
    try:
        yield
    except Exception as error:
        if shutil.disk_usage(path.parent).free < _NEARLY_FULL_BYTES:
            raise OSError(errno.ENOSPC, "No space left on device", str(path)) from error
        raise
