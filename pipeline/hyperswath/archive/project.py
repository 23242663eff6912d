"""A project file, read and checked, with its paths resolved."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from hyperswath.archive.settings import Settings
from hyperswath.errors import InputError
from hyperswath.store.locations import Location, absolute, locate

ProjectFile = str | os.PathLike[str]


@dataclass(frozen=True)
class Project:
    """Relative paths in the settings start at the project file's folder, wherever a timer runs it from."""

    file: Location
    settings: Settings

    def place(self, text: str) -> Location:
        found = locate(text)
        return absolute(found if "://" in text or found.is_absolute() else self.file.parent / text)

    @property
    def archive(self) -> Location:
        return self.place(self.settings.output.archive)

    @property
    def maps(self) -> Location:
        return self.place(self.settings.output.maps)


def load_project(path: ProjectFile) -> Project:
    """Read a project file. Every problem with it is an `InputError` that names the key."""
    file = absolute(locate(path))
    try:
        tables = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        raise InputError(
            f"{path} does not exist. Check the path, or write one with hyperswath init."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = " Write a path with / or in 'single quotes'." if "\\" in file.read_text("utf-8-sig") else ""
        raise InputError(f"{path} is not valid TOML: {error}.{hint}") from None
    except OSError as error:
        raise InputError(f"Cannot read the project file {path}: {error}.") from None
    try:
        return Project(file, Settings.model_validate(tables))
    except ValidationError as error:
        raise InputError(f"{path}: " + " ".join(map(_explain, error.errors()))) from None


def _explain(problem: Mapping[str, Any]) -> str:
    keys = [part for part in problem["loc"] if isinstance(part, str)]
    name = ".".join(keys)
    if problem["type"] == "extra_forbidden":
        known = list(_table(keys[:-1]).model_fields)
        close = difflib.get_close_matches(keys[-1].lower(), known, 1)
        homes = [table for table in Settings.model_fields if keys[-1] in _table([table]).model_fields]
        if homes:
            return f"{name} is not a setting. Put {keys[-1]} under [{homes[0]}]."
        return f"{name} is not a setting. " + (
            f"Did you mean {close[0]}?" if close else f"Use {', '.join(known)}."
        )
    if problem["type"] == "missing" and len(keys) == len(problem["loc"]):
        return f"{name} is missing."
    if problem["type"] == "model_type":
        return f"{name} is not a table. Put its settings under a line [{name}]."
    reason = problem["msg"].removeprefix("Value error, ")
    if len(keys) == 1:
        return f"Under [{name}], {reason}."
    secret = keys[-1] in ("setup", "storage_options")
    return f"{name} is {'refused' if secret else repr(problem['input'])}: {reason[0].lower()}{reason[1:]}."


def _table(keys: list[str]) -> type[BaseModel]:
    if not keys:
        return Settings
    kind: Any = Settings.model_fields[keys[0]].annotation
    return (get_args(kind) or [kind])[0]
