"""Dash component trees."""
