"""Statistics on arrays: no frames, figures or caches."""
