"""Prognostic signatures: the search over selectors and learners, and the evidence for its choice."""
