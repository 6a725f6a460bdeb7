"""The append-only log: lines, segments, recovery and blobs. It knows no event's meaning."""
