"""One module for each analysis, named as its command is."""
