"""Memories: facts, rules and pins, each a chain of revisions."""
