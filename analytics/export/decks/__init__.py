"""Slide decks: what they hold, where they are saved, and how they are replayed on new data."""
