"""What the daemon and its clients agree on.

This file imports nothing, so that a hook can use `paths` without paying for msgspec.
"""

__version__ = "0.2.0"
