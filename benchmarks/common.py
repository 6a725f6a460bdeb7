from tests.support.daemon import Daemon


def default_daemon(*, embeddings=True):
    """A started daemon in a scratch home, with default settings."""
    daemon = Daemon()
    if embeddings:
        del daemon.environment["RECALLD_EMBEDDING"]
    status = daemon.start().settle(600)
    if embeddings and status["semantic"] != "ready":
        daemon.close()
        raise SystemExit(f"The embedding model is not available: {status['warnings']}")
    return daemon


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def print_table(title, heading, rows):
    cells = [
        heading,
        *(
            [f"{cell:,.3f}" if isinstance(cell, float) else str(cell) for cell in row]
            for row in rows
        ),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(title)
    for first, *rest in cells:
        print(
            f"  {first:<{widths[0]}}",
            *(f"{cell:>{width}}" for cell, width in zip(rest, widths[1:], strict=True)),
            sep="  ",
        )
    print(flush=True)
