"""Working with text: secrets, search terms, passages, quoting, token counts and embeddings."""
