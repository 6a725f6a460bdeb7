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
    words = [each for each in arguments[1:] if each != "--json"]
    if arguments[:1] == ["search"] and words and not any(each.startswith("-") for each in words):
        os._exit(_plain_search(" ".join(words), arguments))
    from recalld_cli.app import enough_for, run

    enough_for(arguments)
    gc.freeze()
    gc.enable()
    sys.exit(run(arguments))


def _plain_search(query: str, arguments: list[str]) -> int:
    """With no option to parse, it is spared the parser, which would add half to its time."""
    from recalld_cli import exits, searching
    from recalld_protocol.recall import Recall

    json = "--json" in arguments
    return exits.status_of(lambda: searching.search(Recall(query=query), json=json), arguments)


if __name__ == "__main__":
    main()
