"""The theme, and chart types that several features draw."""
