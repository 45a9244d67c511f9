"""A folder for each page: its analyses, their helpers and their own figures."""
