"""The parts of the patient page: one patient against the cohort, and what is predicted for them."""
