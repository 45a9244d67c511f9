"""Growing, tuning and explaining decision trees."""
