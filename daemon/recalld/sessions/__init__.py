"""Sessions: trees of entries that agents append or that are imported, and their flushes."""
