"""From bytes to Tables: one module for each kind of file."""
