"""Standard exports that need reshaping. A module's `reshape(tables)` leaves other tables as they are."""
