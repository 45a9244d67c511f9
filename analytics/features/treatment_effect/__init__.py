"""The Treatment effect page: who benefits, and the effect in subgroups."""
