"""What the adapters of other runtimes may do."""
