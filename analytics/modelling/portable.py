"""Fitted models as JSON and NumPy arrays. Reading them back runs no code that the files choose."""

import dataclasses
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from cohortlens.analytics.methods.learners import all_learners
from cohortlens.data.errors import InputError

FORMAT = 1
_DESCRIPTION, _ARRAYS = "model.json", "arrays.npz"
_METHODS = "cohortlens.analytics.methods."


def write(value: Any, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def described(item: Any) -> Any:
        if isinstance(item, np.ndarray | bytes):
            name = f"a{len(arrays)}"
            arrays[name] = np.frombuffer(item, np.uint8) if isinstance(item, bytes) else item
            return {"bytes" if isinstance(item, bytes) else "array": name}
        if dataclasses.is_dataclass(item):
            kept = (field.name for field in dataclasses.fields(item) if field.metadata.get("kept", True))
            return {"class": _name(type(item)), "fields": {n: described(getattr(item, n)) for n in kept}}
        if isinstance(item, tuple):
            return list(map(described, item))
        return item.item() if isinstance(item, np.generic) else item

    (folder / _DESCRIPTION).write_text(json.dumps({"format": FORMAT, "value": described(value)}), "utf-8")
    np.savez_compressed(folder / _ARRAYS, allow_pickle=False, **arrays)


def read(folder: Path, *own: type) -> Any:
    """Only the dataclasses of the methods, and those in `own`, are ever built."""
    classes = {_name(kind): kind for kind in (*_method_classes(), *own)}

    def built(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(map(built, item))
        if not isinstance(item, dict):
            return item
        if "class" in item:
            return classes[item["class"]](**{name: built(value) for name, value in item["fields"].items()})
        return arrays[item["array"]] if "array" in item else arrays[item["bytes"]].tobytes()

    try:
        description = json.loads((folder / _DESCRIPTION).read_text("utf-8"))
        with (folder / _ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            value = built(description["value"]) if description["format"] == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(
            "This kept model's files are damaged. Restore a backup, or train it again."
        ) from error
    if value is None:
        raise InputError("A newer CohortLens kept this model. Upgrade to use it.")
    return value


def _name(kind: type) -> str:
    """`forest.Forest`."""
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def _method_classes() -> Iterator[type]:
    all_learners()
    for name, module in list(sys.modules.items()):
        if name.startswith(_METHODS):
            kinds = (kind for kind in vars(module).values() if isinstance(kind, type))
            yield from (kind for kind in kinds if dataclasses.is_dataclass(kind) and kind.__module__ == name)
