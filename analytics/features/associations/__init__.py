"""The Associations page: tests of pairs, Table 1, the oncoprint, screens and cutpoints."""
