"""Cells to typed columns: numbers, units, limits, dates and missing codes."""
