"""Erasure: finding what must go, having every capability forget it, and checking that it went."""
