import gc
import os
import sys


def main() -> None:
    arguments = sys.argv[1:]
    # A hook runs with every prompt, and cannot afford to load the other commands.
    if arguments in (["hook", "claude-code"], ["hook", "codex"]):
        from recalld_cli import hook

        hook.run(arguments[1])
        os._exit(0)
    # Importing makes no garbage, and what it loads need not be walked again.
    gc.disable()
    from recalld_cli.app import run

    gc.freeze()
    gc.enable()
    sys.exit(run(arguments))


if __name__ == "__main__":
    main()
