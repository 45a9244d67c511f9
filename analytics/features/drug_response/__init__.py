"""The Drug response page: exploring a cell-line screen, and predicting its responses."""
