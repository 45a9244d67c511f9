"""Estimating how the effect of a treatment differs among patients, and testing whether it does."""
