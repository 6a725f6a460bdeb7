"""What is kept out of the store, and what may leave it for whom."""
