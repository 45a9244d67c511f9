"""One module for each command that is not an analysis."""
