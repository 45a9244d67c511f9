"""Cross-validation folds, and measures of how good predictions are."""
