"""Standard exports that need reshaping. Each module's `reshape(tables)` leaves other tables as they are."""
