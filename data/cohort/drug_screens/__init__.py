"""Drug screens: cell lines, drugs, and the response of each pair."""
