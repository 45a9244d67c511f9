"""What the analyses that fit models share: features, horizons, pipelines and their validation."""
