"""The Patient page: one patient against the cohort, and what is predicted for them."""
