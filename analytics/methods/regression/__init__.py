"""Logistic, penalized, stepwise and other linear models."""
