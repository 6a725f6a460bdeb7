"""Sessions as they read in the terminal."""
