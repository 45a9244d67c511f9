"""What an analysis is, what it is given, and how it is found."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cohortlens.analytics.core import cache, patient_keys
from cohortlens.analytics.core.options import Options
from cohortlens.analytics.core.result import Result
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError

Progress = Callable[[float, str, Result | None], None]
# Found by path, so that a command imports no analysis but its own.
_MODULES = {
    path.stem.replace("_", "-"): f"cohortlens.analytics.features.{path.parts[-3]}.analyses.{path.stem}"
    for path in Path(__file__).parents[1].glob("features/*/analyses/[a-z]*.py")
}


@dataclass(frozen=True)
class Context:
    """`cohort` is the subgroup that the filters kept, and is never empty unless the analysis allows it.

    Its patients come in the order of their keys, not the file's.
    """

    cohort: Cohort
    filters: tuple[str, ...] = ()
    seed: int = 0
    use_cache: bool = False
    on_progress: Progress | None = field(default=None, repr=False)
    store: cache.Store = field(default=cache.ON_DISK, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "cohort", patient_keys.in_key_order(self.cohort))

    def progress(self, fraction: float, message: str, so_far: Result | None = None) -> None:
        """Report from any thread, between chunks of work. It raises once the job has been cancelled."""
        if self.on_progress:
            self.on_progress(fraction, message, so_far)

    def cached[Value](self, key: object, compute: Callable[[], Value]) -> Value:
        """Keep a fit for these patients and this seed. `key` is JSON naming all else that it rests on."""
        if not self.use_cache:
            return compute()
        return cache.remember(self.cohort, [self.filters, self.seed, key], compute, self.store)

    def has_cached(self, key: object) -> bool:
        return self.store.holds(cache.digest_of(self.cohort, [self.filters, self.seed, key]))


@dataclass(frozen=True)
class Analysis[OptionsType: Options]:
    """Each module in an `analyses` folder has one, as ANALYSIS. `table_one.py` is `table-one`."""

    title: str
    # One sentence, for --help and the page.
    purpose: str
    options: type[OptionsType]
    compute: Callable[[Context, OptionsType], Result]
    # Slow analyses queue apart from quick ones, and show a progress bar on the command line.
    slow: bool = False
    # False where the result rests on something besides the cohort and the options, such as a kept model.
    cacheable: bool = True
    allows_no_patients: bool = False
    # It shows the open questions, so none holds it up.
    describes_reading: bool = False
    # A quick call that gives a full result on an example. The contract test runs and exports it.
    example: str = "simulated-nsclc"
    example_options: dict[str, Any] = field(default_factory=dict)


def names() -> list[str]:
    return sorted(_MODULES)


def find(name: str) -> Analysis[Any]:
    if (module := _MODULES.get(name.replace("_", "-"))) is None:
        raise InputError(f"There is no analysis named '{name}'. Choose from {', '.join(names())}.")
    return importlib.import_module(module).ANALYSIS


def part(context: Context, name: str, options: Mapping[str, Any]) -> Result:
    """Another analysis of the same patients, for a page that shows several together."""
    chosen = find(name)
    return chosen.compute(context, chosen.options.parse(options))
