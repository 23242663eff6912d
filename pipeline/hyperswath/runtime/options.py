"""The options that every computing command and function takes."""

from dataclasses import dataclass
from numbers import Integral
from typing import TypedDict

from hyperswath.errors import InputError

DEVICES = ("auto", "cpu", "cuda")


class ComputeOptions(TypedDict, total=False):
    tile: int | None
    workers: int | None
    scheduler: str | None
    device: str
    seed: int
    overwrite: bool
    quiet: bool


@dataclass(frozen=True, kw_only=True)
class Compute:
    """How to run. Of these, only `seed` changes a result."""

    tile: int | None = None
    workers: int | None = None
    scheduler: str | None = None
    device: str = "auto"
    seed: int = 0
    overwrite: bool = False
    quiet: bool = False

    def __post_init__(self) -> None:
        for name, least in (("tile", 1), ("workers", 1), ("seed", 0)):
            value = getattr(self, name)
            if value is None and name != "seed":
                continue
            if not isinstance(value, Integral) or not least <= int(value) < 2**32:
                raise InputError(f"--{name} is {value!r}. Pass a whole number from {least} to 2^32 - 1.")
            object.__setattr__(self, name, int(value))
        if self.device not in DEVICES:
            raise InputError(f"--device is {self.device!r}. Pass one of {', '.join(DEVICES)}.")
