"""The paragraph for a manuscript's Methods section."""

import platform
from importlib import metadata

from cohortlens.analytics import wording
from cohortlens.analytics.result import Result

# The extras, and XGBoost under one of its two names, may be absent.
_LIBRARIES = ("numpy", "scipy", "numba", "lifelines", "scikit-learn", "xgboost", "xgboost-cpu")
_EXTRAS = {"LightGBM": "lightgbm", "CatBoost": "catboost", "PyTorch": "torch"}


def paragraph(result: Result) -> str:
    source = result.provenance
    if source is None:
        return result.methods
    data = f"{source.dataset_name}{' (simulated data)' if source.simulated else ''}"
    chosen = f", restricted to {' and '.join(source.filters_in_words)}" if source.filters_in_words else ""
    left_out = "; ".join(f"{n:,} ({reason})" for reason, n in result.left_out.items())
    sentences = [
        f"The analysis used {wording.count(result.n, source.row_noun)} from {data}{chosen}.",
        left_out and f"Left out were {left_out}.",
        result.methods,
        f"It was run in CohortLens {source.version} "
        f"(Python {platform.python_version()}; {_versions(result)}) with random seed {source.request.seed}.",
    ]
    return " ".join(filter(None, sentences))


def _versions(result: Result) -> str:
    names = [*_LIBRARIES, *(name for title, name in _EXTRAS.items() if title in result.methods)]
    installed = {name: found.version for name in names for found in metadata.distributions(name=name)}
    return ", ".join(f"{name} {version}" for name, version in installed.items())
