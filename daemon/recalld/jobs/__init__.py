"""Model jobs: the only way in which recalld uses a language model."""
