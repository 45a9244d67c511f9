"""CohortLens."""
