"""What the drug-response analyses share: the screen as arrays, its models and their validation."""
