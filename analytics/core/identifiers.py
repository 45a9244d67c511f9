"""Keeps names and record numbers out of results, from where they would reach slides and files."""

from cohortlens.analytics.core.options import Options
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError

# A model leaves out the identifiers among these, and says so.
_SIFTED = ("features", "exclude")


def refuse(cohort: Cohort, options: Options) -> None:
    """An option can name an identifier only if its control offers it, as the patient list's does."""
    private = {
        word.casefold()
        for v in cohort.variables.values()
        if v.role == "identifier"
        for word in (v.name, v.label)
    }
    for name, field in options.fields().items() if private else ():
        value, offered = getattr(options, name), field.control.choices
        if name in _SIFTED or not value:
            continue
        for item in map(str, value if field.many else [value]):
            if item.strip().casefold() not in private:
                continue
            variable = cohort.variable(item)
            if variable.role == "identifier" and not (
                offered and {item, variable.name} & set(offered(cohort, options.model_dump()))
            ):
                raise InputError(
                    f"{variable.name} identifies patients, so it stays out of analyses, slides and exports. "
                    "If it does not identify anyone, change its role in the review step."
                )
