"""One module a format. Each is imported only when a file needs it, as its library is slow to load."""

import os
from importlib import import_module
from pathlib import Path

from hyperswath.errors import InputError
from hyperswath.scene.layers import Source, reading

_SIGNATURES = {b"\x93NUMPY": "npy", b"MATLAB": "matlab", b"CDF": "netcdf", b"\x89HDF": "netcdf"}


def open_source(source: object, variable: str | None = None) -> Source:
    """Open one path or xarray object. A file's format is told from its first bytes, not its name."""
    if not isinstance(source, str | os.PathLike):
        from hyperswath.scene.formats.labelled import open_object

        return open_object(source, variable)
    path = Path(source).expanduser()
    with reading(str(path)):
        if not path.exists():
            raise InputError(f"{source} does not exist. Check the path.")
        return import_module(f"{__name__}.{_format(path)}").open_file(path, variable)


def _format(path: Path) -> str:
    if path.is_dir():
        return "zarr_store"
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError(f"{path} is empty. Copy or download it again.")
    fallback = "matlab" if path.suffix.lower() == ".mat" else "gdal"
    return next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), fallback)
