"""The tools that a model is given. Each runs on the ordinary methods, as any client would."""
