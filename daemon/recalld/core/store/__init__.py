"""The one writer, the SQLite read model and replay. Features plug in as projections."""
