import gc
import os
import sys

import recalld_harnesses as harnesses


def main() -> None:
    arguments = sys.argv[1:]
    # Agents wait for a hook and for the MCP server, so those do not load the other commands.
    is_hook = arguments in (["hook", name] for name in harnesses.NAMES)
    if is_hook and (harness := harnesses.named(arguments[1])).has_hooks:
        from recalld_cli import hook

        hook.run(harness)
        os._exit(0)
    if arguments == ["mcp"]:
        from recalld_cli.bridge.server import serve

        serve()
        os._exit(0)
    # Importing makes no garbage, and what it loads need not be walked again.
    gc.disable()
    from recalld_cli.app import enough_for, run

    enough_for(arguments)
    gc.freeze()
    gc.enable()
    sys.exit(run(arguments))


if __name__ == "__main__":
    main()
