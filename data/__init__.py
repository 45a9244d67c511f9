"""From files to a Cohort, and the workspace that keeps what users made."""
