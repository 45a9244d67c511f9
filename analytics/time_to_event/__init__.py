"""What the time-to-event analyses share: strata, model terms and comparisons of groups."""
