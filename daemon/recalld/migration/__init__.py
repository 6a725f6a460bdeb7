"""Carrying over the memories of pi-memoria and DS4."""
