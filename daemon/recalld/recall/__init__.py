"""Recall: candidates from words, meaning and time, one linear ranker, and a token budget."""
