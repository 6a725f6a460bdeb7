"""Sharing facts and sessions with other machines through a Hindsight server."""
