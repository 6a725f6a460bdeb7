"""Connecting the harnesses to recalld, by editing their own settings."""
