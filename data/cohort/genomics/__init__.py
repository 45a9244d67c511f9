"""Variant calls, copy number, fusions and matrices as variables of a cohort."""
