import shutil
import time
from pathlib import Path

from benchmarks import corpus
from tests.support.daemon import Daemon

KEPT = Path(__file__).parents[1] / ".cache/bench"
_FILLING_SECONDS = 7200


def default_daemon(*, embeddings=True, home=None):
    """A started daemon with default settings. Its store is a scratch one, unless it is `home`."""
    daemon = Daemon()
    if home:
        home.mkdir(parents=True, exist_ok=True)
        daemon.home.rmdir()
        daemon.home.symlink_to(home.resolve())
    if embeddings:
        del daemon.environment["RECALLD_EMBEDDING"]
    status = daemon.start(seconds=_FILLING_SECONDS).settle(_FILLING_SECONDS)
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


def stocked(entries, model=None, *, keep=True):
    """A started daemon with so many entries of the corpus, all embedded.

    Its store is kept in .cache/bench, since filling it takes many minutes. Without `keep`, the
    daemon has a copy.
    """
    kept = KEPT / f"{entries}-{model or 'default'}"
    (kept / "store").mkdir(parents=True, exist_ok=True)
    if not (kept / "written").exists():
        corpus.write(kept / "transcripts", entries)
        (kept / "written").touch()
    daemon = Daemon(**({"RECALLD_EMBEDDING_MODEL": model} if model else {}))
    del daemon.environment["RECALLD_EMBEDDING"]
    daemon.home.rmdir()
    if keep:
        daemon.home.symlink_to((kept / "store").resolve())
    else:
        shutil.copytree(kept / "store", daemon.home, ignore=shutil.ignore_patterns("*.sock"))
    daemon.transcripts = (kept / "transcripts").resolve()
    daemon.start(seconds=_FILLING_SECONDS)
    importer = daemon.connect()
    importer.socket.settimeout(_FILLING_SECONDS)
    importer("session.import", paths=[str(daemon.transcripts)])
    while (status := daemon("status"))["backlog"]:
        time.sleep(1)
    assert status["semantic"] == "ready", status["warnings"]
    return daemon


def timed(action, inputs):
    """Milliseconds for each input."""
    waits = []
    for each in inputs:
        start = time.perf_counter()
        action(each)
        waits.append(1000 * (time.perf_counter() - start))
    return waits
