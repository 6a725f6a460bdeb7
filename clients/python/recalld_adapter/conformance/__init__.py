"""The conformance kit: it drives any adapter over JSON lines, and watches what comes of it."""
