"""Columns to concepts: ID, arm, stage, endpoint, timing and identifier."""
