"""Why a fitted model predicts what it does, shown on patients whom it never saw."""
