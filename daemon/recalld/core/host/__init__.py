"""The operating system and the network, as the daemon uses them."""
