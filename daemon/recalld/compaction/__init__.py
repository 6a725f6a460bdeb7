"""Summaries of branches: a graph of immutable nodes, by a model or extractive."""
