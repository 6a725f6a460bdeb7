"""The recalld daemon."""
