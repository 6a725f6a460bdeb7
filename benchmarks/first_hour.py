"""What a new user waits for, on the largest real history. Each figure is a ratio within one run.

The *loop* parses each line with `json` and puts its text into FTS5. A *Python* is the whole
process `python -c "import json, socket"`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import apsw

from benchmarks import corpus, histories
from benchmarks.common import default_daemon, print_table, timed
from tests.support.daemon import BIN

_PATIENCE_SECONDS = 3600
_STARTS = 21
_TIMES = 10
_GREETING = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}


def report(data):
    project = max(
        histories.projects(data),
        key=lambda name: (data / "histories" / f"{name}.tar.xz").stat().st_size,
    )
    with histories.unpacked(data, project) as transcripts, default_daemon() as daemon:
        folder, patient = transcripts[0].parent, daemon.connect()
        patient.socket.settimeout(_PATIENCE_SECONDS)
        before = _loop(folder, daemon.root / "before.db")
        started = time.perf_counter()
        patient("session.import", paths=[str(folder)])
        long = {"Import, until searchable": time.perf_counter() - started}
        daemon.settle(_PATIENCE_SECONDS)
        long["Until all is embedded and settled"] = time.perf_counter() - started
        questions = [each.text for each in histories.questions(data, project)][:_STARTS]
        python, *short = _starts(daemon, questions)
        long |= _purges(daemon, patient, "")
        # A shared machine's speed drifts, so the baseline runs on both sides.
        loop = (before + _loop(folder, daemon.root / "after.db")) / 2
        for copy in range(1, _TIMES):
            _import_copy(patient, transcripts, copy)
        long |= _purges(daemon, patient, f", with {_TIMES} times the history")
    print_table(
        f"The first hour, with the history of {project}",
        ["", "seconds", "ratio"],
        [
            ["The loop", loop, ""],
            *([name, seconds, f"{seconds / loop:.2f} loops"] for name, seconds in long.items()),
            [python[0], python[1], ""],
            *([name, seconds, f"{seconds / python[1]:.1f} Pythons"] for name, seconds in short),
        ],
    )


def _loop(folder, path):
    with closing(apsw.Connection(str(path))) as db:
        return timed(lambda _: corpus.plain_import(db, folder), [None])[0] / 1000


def _starts(daemon, questions):
    """The median seconds of each. They take turns, so that a drifting speed slows all alike."""

    def run(*command):
        subprocess.run(command, env=daemon.environment, capture_output=True, check=True)

    def greet(_):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = subprocess.Popen([BIN / "recall", "mcp"], env=daemon.environment, **pipes)
        servers.append(server)
        server.stdin.write(json.dumps(_GREETING).encode() + b"\n")
        server.stdin.flush()
        assert "result" in json.loads(server.stdout.readline())

    actions = {
        "Python": lambda _: run(sys.executable, "-c", "import json, socket"),
        "recall search, whole process": lambda asked: run(BIN / "recall", "search", asked),
        "recall mcp, to its first answer": greet,
    }
    servers, waits = [], {name: [] for name in actions}
    for question in questions:
        for name, action in actions.items():
            waits[name] += timed(action, [question])
        servers.pop().communicate()
    return [(name, statistics.median(each) / 1000) for name, each in waits.items()]


def _import_copy(patient, transcripts, copy):
    with tempfile.TemporaryDirectory() as folder:
        for path in transcripts:
            name = corpus.renamed(path.name.encode(), copy).decode()
            Path(folder, name).write_bytes(corpus.renamed(path.read_bytes(), copy))
        patient("session.import", paths=[folder])


def _purges(daemon, patient, remark):
    memory = daemon("memory.add", content="The gate code is plumcot-5521")["id"]
    sessions = daemon("session.list", limit=100)["sessions"]
    targets = {"memory": memory, "session": sessions[len(sessions) // 2]["id"]}
    waits = {}
    for kind, id in targets.items():
        daemon.settle(_PATIENCE_SECONDS)
        (wait,) = timed(lambda target: patient("purge", **target), [{kind: id}])
        waits[f"Purge of one {kind}{remark}"] = wait / 1000
    return waits
