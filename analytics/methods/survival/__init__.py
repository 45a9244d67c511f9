"""Survival curves, rank tests, Cox models and competing risks."""
