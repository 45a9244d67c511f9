"""Statistics on arrays: no frames, figures or caches. In shapes, n counts patients and p columns."""
