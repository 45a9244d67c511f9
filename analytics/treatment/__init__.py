"""The parts of the treatment-effect analysis: the comparison, its subgroups and its figures."""
