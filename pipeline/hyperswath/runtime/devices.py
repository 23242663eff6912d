"""Finding GPUs, and binding a task to one."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np


class Gpus(NamedTuple):
    """This process's working GPUs: how many, the least free memory in bytes, and why there are none."""

    found: int
    memory: int = 0
    problem: str = ""


def namespace(device: str) -> ModuleType:
    """`cupy` for "cuda", `numpy` for "cpu"."""
    if device == "cpu":
        return np
    import cupy

    return cupy


@cache
def find_gpus() -> Gpus:
    """Count the GPUs on which a kernel compiles and runs."""
    try:
        # Importing CuPy is slow, and pointless without the driver.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Gpus(0, problem="no NVIDIA driver was found")
    try:
        import cupy

        from hyperswath_kernels.hashing import hash_keys

        free = []
        for index in range(cupy.cuda.runtime.getDeviceCount()):
            with cupy.cuda.Device(index) as gpu:
                hash_keys(cupy.arange(2), 0).get()
                (cupy.eye(2) @ cupy.eye(2)).get()
                free.append(gpu.mem_info[0])
        return Gpus(len(free), min(free))
    except ImportError:
        return Gpus(0, problem="CuPy does not import; install the cuda12 or cuda13 extra")
    except Exception as error:  # the driver, the compiler and cuBLAS each fail with their own classes
        return Gpus(0, problem=f"CuPy failed with {error!r}")


@contextmanager
def on_gpu(rank: int) -> Iterator[None]:
    """Give the worker of this rank on its host a GPU, and this thread a stream of its own on it."""
    import cupy

    with cupy.cuda.Device(rank % cupy.cuda.runtime.getDeviceCount()), cupy.cuda.Stream.ptds:
        yield
