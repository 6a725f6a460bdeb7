"""The context engine: a bounded, explained plan for each model call. It writes no event."""
