"""The socket: connections, dispatch and systemd. It knows no service."""
