"""Sources on their way to being a dataset."""
