"""Live agents: who is at work, what each is told unasked, and what each has claimed."""
