"""Whether entries are stored at all, and which of those stored a flush hands to recall."""
