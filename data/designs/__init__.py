"""Studies whose rows are not patients, such as drug screens.

Each module here has `recognises(tables) -> bool` and `build(tables, recipe) -> Draft`, and names what a
row is in `ROW_NOUN`. The first that recognises the tables builds the cohort.
"""

import importlib
import pkgutil
from collections.abc import Sequence
from types import ModuleType

from cohortlens.data.table import Table


def recognise(tables: Sequence[Table]) -> ModuleType | None:
    modules = (
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return next((module for module in modules if module.recognises(tables)), None)
