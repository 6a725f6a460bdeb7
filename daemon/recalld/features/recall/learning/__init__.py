"""Fitting the ranker's weights to feedback."""
