"""Fitted models as JSON and NumPy arrays. Reading them back runs no code that the files choose."""

import dataclasses
import hashlib
import json
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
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

    description = {"format": FORMAT, "value": described(value)}
    np.savez_compressed(folder / _ARRAYS, allow_pickle=False, **arrays)
    description["checksum"] = _checksum(description["value"], folder)
    (folder / _DESCRIPTION).write_text(json.dumps(description), "utf-8")


def read(folder: Path, own: Iterable[type], is_sound: Callable[[Any], bool]) -> Any:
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
        if description["format"] > FORMAT:
            raise InputError("A newer CohortLens kept this model. Upgrade to use it.")
        # The first kept models have no checksum.
        if description.get("checksum") in (None, _checksum(description["value"], folder)):
            with (folder / _ARRAYS).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                value = built(description["value"])
            if is_sound(value):
                return value
    except InputError:
        raise
    except OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, BadZipFile, zlib.error:
        pass
    raise InputError("This kept model's files are damaged. Restore a backup, or train it again.")


def _checksum(described: Any, folder: Path) -> str:
    return hashlib.sha256(json.dumps(described).encode() + (folder / _ARRAYS).read_bytes()).hexdigest()


def _name(kind: type) -> str:
    """`forest.Forest`."""
    return f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}"


def _method_classes() -> Iterator[type]:
    all_learners()
    for name, module in list(sys.modules.items()):
        if name.startswith(_METHODS):
            kinds = (kind for kind in vars(module).values() if isinstance(kind, type))
            yield from (kind for kind in kinds if dataclasses.is_dataclass(kind) and kind.__module__ == name)
