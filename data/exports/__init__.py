"""Layouts with a specification, which state their own meaning."""
