"""The Data page: what was read, and how."""
