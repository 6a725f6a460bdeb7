"""Which project a folder belongs to, and whether its own settings are trusted."""
