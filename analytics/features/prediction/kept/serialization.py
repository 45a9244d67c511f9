"""Fitted models as JSON and NumPy arrays. Reading them back runs no code that the files choose."""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from cohortlens.analytics.features.prediction.kept.model import KeptModel, Predictor
from cohortlens.analytics.features.prediction.pipeline import Hazard, Pipeline
from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.inputs.outcome import OutcomeDefinition
from cohortlens.analytics.methods.learners import (
    boosting,
    cart,
    deep_learning,
    discriminants,
    linear,
    neural_network,
    random_forest,
    signature_model,
    svm_knn,
)
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.data.errors import InputError
from cohortlens.data.variables import Endpoint, Variable

FORMAT = 1
_DESCRIPTION, _ARRAYS = "model.json", "arrays.npz"
# Users' files hold these tags, so a tag never changes, whatever its class is called or wherever it moves.
STORED_TAGS: dict[type, str] = {
    KeptModel: "kept.KeptModel",
    Predictor: "kept.Predictor",
    Pipeline: "pipeline.Pipeline",
    Hazard: "pipeline.Hazard",
    Encoder: "encoding.Encoder",
    OutcomeDefinition: "outcome.Outcome",
    Endpoint: "variables.Endpoint",
    Variable: "variables.Variable",
    Scaler: "scaling.Scaler",
    boosting.BoostedTrees: "boosting.BoostedTrees",
    cart.Tree: "cart.Tree",
    deep_learning.Autoencoded: "neural.Autoencoded",
    deep_learning.TabNet: "neural.TabNet",
    discriminants.NaiveBayes: "discriminants.NaiveBayes",
    linear.LinearModel: "linear.LinearModel",
    neural_network.Network: "network.Network",
    random_forest.Forest: "forest.Forest",
    signature_model.CountSignatureModel: "signature_model.CountSignatureModel",
    signature_model.SignatureModel: "signature_model.SignatureModel",
    svm_knn.KernelModel: "kernels.KernelModel",
    svm_knn.Neighbours: "kernels.Neighbours",
}


def write(value: Any, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def described(item: Any) -> Any:
        if isinstance(item, np.ndarray | bytes):
            name = f"a{len(arrays)}"
            arrays[name] = np.frombuffer(item, np.uint8) if isinstance(item, bytes) else item
            return {"bytes" if isinstance(item, bytes) else "array": name}
        if dataclasses.is_dataclass(item):
            kept = (field.name for field in dataclasses.fields(item) if field.metadata.get("kept", True))
            return {
                "class": STORED_TAGS[type(item)],
                "fields": {n: described(getattr(item, n)) for n in kept},
            }
        if isinstance(item, tuple):
            return list(map(described, item))
        return item.item() if isinstance(item, np.generic) else item

    description = {"format": FORMAT, "value": described(value)}
    np.savez_compressed(folder / _ARRAYS, allow_pickle=False, **arrays)
    description["checksum"] = _checksum(description["value"], folder)
    (folder / _DESCRIPTION).write_text(json.dumps(description), "utf-8")


def read(folder: Path, is_sound: Callable[[Any], bool] = attrgetter("is_sound")) -> Any:
    """Only the classes in STORED_TAGS are ever built."""
    classes = {tag: kind for kind, tag in STORED_TAGS.items()}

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
