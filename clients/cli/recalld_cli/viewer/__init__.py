"""The viewer: a page on 127.0.0.1, and the server that stands between it and the daemon."""
