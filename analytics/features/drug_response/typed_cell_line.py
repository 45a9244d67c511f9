"""A line given by its name, by typed features, or by both."""

from collections.abc import Sequence

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.drug_response.predictions import NEW_LINE, CellLine
from cohortlens.analytics.features.drug_response.validation import PreparedScreen
from cohortlens.analytics.figures.shap_values import value_text
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.data.errors import InputError
from cohortlens.data.variables import GENOMIC_BLOCKS, Variable

_WORDS = {"0": 0, "no": 0, "wt": 0, "wild type": 0, "wild-type": 0, "1": 1, "yes": 1, "mut": 1, "altered": 1}


def typed_line(study: PreparedScreen, index: int, settings: Sequence[str]) -> tuple[CellLine, list[str]]:
    """The line with `NAME=VALUE` settings applied, and those in words. A new line starts as a typical one."""
    variables, known = study.problem.line_variables, study.problem.line_values
    values = _typical(variables, known) if index == NEW_LINE else known[index].copy()
    typed: dict[Variable, float] = {}
    for setting in settings:
        name, equals, words = setting.partition("=")
        if not equals:
            raise InputError(
                f"Write each feature as NAME=VALUE, such as KRAS=mutated, and not as '{setting}'."
            )
        variable = study.pairs.sample.cohort.variable(name.strip())
        if variable not in variables:
            raise InputError(f"{variable.label} is not among the model's features of lines.")
        value = _value(variable, words.strip())
        if typed.setdefault(variable, value) != value:
            raise InputError(f"{variable.label} was given two values. Keep one.")
        values[variables.index(variable)] = value
    return CellLine(index, values), [f"{v.label} {value_text(v, value)}" for v, value in typed.items()]


def _typical(variables: Sequence[Variable], known: Floats) -> Floats:
    """The median of each number, and the commonest level of each category."""
    typical = np.full(len(variables), np.nan)
    for index, (variable, column) in enumerate(zip(variables, known.T, strict=True)):
        if (present := column[~np.isnan(column)]).size:
            is_number = variable.kind == "number"
            typical[index] = np.median(present) if is_number else np.bincount(present.astype(int)).argmax()
    return typical


def _value(variable: Variable, words: str) -> float:
    if variable.kind == "number":
        try:
            return float(np.asarray_chkfinite(float(words.replace("−", "-"))))
        except ValueError:
            raise InputError(f"{variable.label} is a number, and '{words}' is not.") from None
    levels = _WORDS if variable.block in GENOMIC_BLOCKS and len(variable.levels) == 2 else {}
    levels = levels | {level.casefold(): index for index, level in enumerate(variable.levels)}
    if words.casefold() not in levels:
        raise InputError(f"{variable.label} has no '{words}'. It has {wording.listing(variable.levels)}.")
    return float(levels[words.casefold()])
