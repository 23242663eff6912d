"""From a table's attributes to classes: which field, and what its values mean."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperswath.errors import InputError
from hyperswath.labels.model import check_class_count, check_codes, listed, name_key

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null")
"""How tables spell an empty cell."""

_USUAL_FIELDS = ("class", "label")
_IDENTIFIERS = ("id", "fid", "objectid")
_OTHER_FIELD = "Pass the field that holds the class with --label-field."


class Classes(NamedTuple):
    codes: tuple[int, ...]
    names: tuple[str, ...]
    of_features: np.ndarray
    """Each feature's index into `codes`, or -1 if it has no class."""


def choose_field(name: str, fields: list[str], wanted: str | None) -> str:
    """The field asked for, in any letter case; else "class", "label" or the only one there is."""
    if wanted in fields:
        return wanted
    by_key = {name_key(str(field)): field for field in reversed(fields)}
    for key in _USUAL_FIELDS if wanted is None else (name_key(wanted),):
        if key in by_key:
            return by_key[key]
    if wanted is None and len(fields) == 1 and next(iter(by_key)) not in _IDENTIFIERS:
        return fields[0]
    remedy = "Pass one with --label-field." if fields else "Add a field that holds the class."
    raise InputError(f'{name} has no field "{wanted or "class"}"; it has {listed(fields)}. {remedy}')


def parse_classes(name: str, values: pd.Series, nodata: float | str | None) -> Classes:
    """Whole numbers are codes. Anything else is a name, whatever its letter case and spacing."""
    of_features, distinct = pd.factorize(values)
    texts = [" ".join(str(value).split()) for value in distinct]
    keys = [_key(text) for text in texts]
    unlabelled = {*BLANKS} if nodata in (None, "none") else {*BLANKS, _key(str(nodata))}
    kept = set(keys) - unlabelled
    source = f'The field "{values.name}" of {name}'
    if not kept:
        raise InputError(f"{source} is empty. Fill it in, or pass another with --label-field.")
    if all(isinstance(key, float) for key in kept):
        ordered = sorted(kept)
        check_codes(source, np.array(ordered), _OTHER_FIELD)
        codes = tuple(int(key) for key in ordered)
        names = tuple(map(str, codes))
    else:
        ordered = sorted(kept, key=str)
        uses = np.bincount(of_features[of_features >= 0], minlength=len(texts))
        commonest = {key: text for _, text, key in sorted(zip(uses, texts, keys, strict=True))}
        codes, names = tuple(range(1, len(ordered) + 1)), tuple(commonest[key] for key in ordered)
    check_class_count(source, len(codes), _OTHER_FIELD)
    index = {key: position for position, key in enumerate(ordered)}
    return Classes(codes, names, np.array([*(index.get(key, -1) for key in keys), -1])[of_features])


def _key(text: str) -> float | str:
    if re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", text):
        return float(text.replace(",", "."))
    return name_key(text)
