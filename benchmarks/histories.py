"""Real teams' histories: each project's NAME.tar.xz and NAME.questions.json in DATA/histories."""

import json
import re
import tarfile
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import KEPT, default_daemon

_ARCHIVE = ".tar.xz"
_LOADING_SECONDS = 7200
_QUOTATION_MARKS = re.compile(r"^(?:> ?)+", re.MULTILINE)


@dataclass(frozen=True)
class Question:
    """Any one of the `keys` is enough to answer it."""

    text: str
    kind: str
    keys: list[str]


def projects(data):
    return sorted(path.name.removesuffix(_ARCHIVE) for path in data.glob(f"histories/*{_ARCHIVE}"))


def working_folder(project):
    """Where the project's sessions say that they ran."""
    return f"/srv/{project}"


@contextmanager
def unpacked(data, project):
    """The transcripts in a scratch folder, oldest first: their names begin with the start time."""
    with tempfile.TemporaryDirectory(prefix="recalld-history-") as folder:
        with tarfile.open(data / "histories" / f"{project}{_ARCHIVE}") as archive:
            archive.extractall(folder, filter="data")
        yield sorted(Path(folder).rglob("*.jsonl"), key=lambda path: path.name)


def questions(data, project):
    asked = json.loads((data / "histories" / f"{project}.questions.json").read_bytes())
    return [Question(each["question"], each["kind"], each["keys"]) for each in asked]


def answered(question, block):
    found = normalised(block)
    return any(normalised(key) in found for key in question.keys)


def normalised(text):
    """Without case, runs of whitespace and the quotation marks that start lines."""
    return " ".join(_QUOTATION_MARKS.sub("", text).lower().split())


@contextmanager
def imported(transcripts, *, embeddings):
    """A settled daemon with default settings that holds the transcripts."""
    with default_daemon(embeddings=embeddings) as daemon:
        _import(daemon, transcripts)
        yield daemon


def home(project):
    return KEPT / "histories" / project


@contextmanager
def stocked(data, project, *, embeddings):
    """The same for a whole project. Its store is kept, since embedding it takes minutes."""
    done = home(project).with_suffix(".imported")
    with default_daemon(embeddings=embeddings, home=home(project)) as daemon:
        if not done.exists():
            with unpacked(data, project) as transcripts:
                _import(daemon, transcripts)
            done.touch()
        yield daemon
        daemon.stop()


def _import(daemon, transcripts):
    importer = daemon.connect()
    importer.socket.settimeout(_LOADING_SECONDS)
    importer("session.import", paths=[str(path) for path in transcripts])
    daemon.settle(_LOADING_SECONDS)
