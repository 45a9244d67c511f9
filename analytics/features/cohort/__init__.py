"""The Cohort page: charts, the flow diagram and the list of patients."""
