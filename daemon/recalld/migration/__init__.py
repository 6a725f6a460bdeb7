"""Carrying over the memories of pi-memoria, epimetheus and DS4."""
