"""Kept models: what they hold, their files, and their use on new patients."""
