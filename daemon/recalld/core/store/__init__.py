"""The one writer, the SQLite read model and replay. Capabilities plug in as projections."""
