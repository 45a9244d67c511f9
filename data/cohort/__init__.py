"""The Cohort, and how tables become one: joins, genes, derived variables and filters."""

from cohortlens.data.cohort.cohort import Cohort

__all__ = ["Cohort"]
