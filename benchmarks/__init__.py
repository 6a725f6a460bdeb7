"""Measurements through the socket of a real daemon, each beside its baseline."""
