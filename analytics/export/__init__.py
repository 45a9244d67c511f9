"""One writer for each file format, and slide decks."""
