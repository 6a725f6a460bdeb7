"""The command that MCP hosts run."""

from cyclopts import App

from recalld_cli import groups


def mcp() -> None:
    """Serve the memory tools to an MCP host, on stdin and stdout."""
    from recalld_cli.bridge.server import serve

    serve()


def register(app: App) -> None:
    app.command(mcp, group=groups.AGENTS)
