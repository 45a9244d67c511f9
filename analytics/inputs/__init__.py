"""What analyses share: samples, groups, arms, outcomes and predictors."""
