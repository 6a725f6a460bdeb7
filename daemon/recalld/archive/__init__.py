"""Keeping data: backups, exports and imports of them, and the offline work on a whole store."""
