"""Answering a question from what recall finds, with citations."""
