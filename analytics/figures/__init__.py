"""Plotly figures and their theme."""
