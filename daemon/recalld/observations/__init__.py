"""What recurs in flushed sessions, and the facts that a model distils from them."""
