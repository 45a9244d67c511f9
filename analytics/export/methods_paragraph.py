"""The paragraph for a manuscript's Methods section."""

import itertools
import platform
from importlib import metadata

from cohortlens.analytics import wording
from cohortlens.analytics.core.result import Result

# XGBoost is installed under one of two names.
_DISTRIBUTIONS = {"xgboost": ("xgboost", "xgboost-cpu")}


def paragraph(result: Result) -> str:
    source = result.provenance
    if source is None:
        return result.methods
    data = f"{source.dataset_name}{' (simulated data)' if source.simulated else ''}"
    chosen = f", restricted to {' and '.join(source.filters_in_words)}" if source.filters_in_words else ""
    left_out = "; ".join(f"{n:,} ({reason})" for reason, n in result.left_out.items())
    sentences = [
        f"The analysis used {wording.count(result.n, source.row_noun)} from {data}{chosen}.",
        left_out and f"Excluded from the analysis: {left_out}.",
        result.methods,
        f"It was run in CohortLens {source.version} "
        f"(Python {platform.python_version()}; {_versions(result)}) with random seed {source.request.seed}.",
    ]
    return " ".join(filter(None, sentences))


def _versions(result: Result) -> str:
    return ", ".join(
        f"{name} {found.version}"
        for name in dict.fromkeys(filter(None, ("numpy", *result.libraries)))
        for distribution in _DISTRIBUTIONS.get(name, (name,))
        for found in itertools.islice(metadata.distributions(name=distribution), 1)
    )
