"""The code index. It is a cache of working trees, so nothing of it is in the log."""
