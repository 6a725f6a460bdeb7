"""`recall mcp`: it passes an MCP host's tool calls to the daemon, which runs them."""
