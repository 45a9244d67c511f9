"""Meanings against the data. A contradiction becomes a finding."""
