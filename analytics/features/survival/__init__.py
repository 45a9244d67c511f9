"""The Survival page: Kaplan–Meier curves, Cox regression and competing risks."""
