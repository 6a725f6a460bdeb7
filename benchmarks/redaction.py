"""What redaction removes and leaves: `python -m benchmarks.redaction [FOLDER...]`.

Each folder holds real transcripts. `--sample N` lists redactions in them for labelling. The list
shows the secrets themselves.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

from benchmarks.common import print_table
from recalld.core.privacy.secrets import MASK, Redactor
from recalld.features.capture.reader import Reader
from recalld_harnesses.shared.transcript import NotATranscript
from tests.support import fake_secrets

_REPEATS = 20
_CONTEXT_CHARS = 60
_SLICE_BYTES = 2**20


class _Recorder(Redactor):
    """Notes what an import asks to have redacted, as pairs of a field's name and a text."""

    def __init__(self):
        super().__init__()
        self.asked = []

    def redact(self, text, *, keep_lines=False):
        self.asked.append((None, text))
        return text

    def redact_field(self, name, value):
        self.asked.append((name, value))
        return value


def report(data=None):
    report_fakes()
    if data and (data / "histories").is_dir():
        report_histories(sorted(path for path in (data / "histories").iterdir() if path.is_dir()))


def report_fakes():
    redactor, rows = Redactor(), []
    for title, syntaxes in fake_secrets.LISTS.items():
        tried, removed = Counter(), Counter()
        for _, kind, text, span in fake_secrets.trials(syntaxes, random.Random(1), _REPEATS):
            keys = (f"{title}: {len(syntaxes)} syntaxes", f"  {kind}")
            tried.update(keys)
            removed.update(keys if fake_secrets.is_removed_whole(redactor, text, span) else ())
        rows += [[key, count, removed[key], removed[key] / count] for key, count in tried.items()]
    print_table("Fake secrets removed whole", ["", "tried", "removed", "share"], rows)


def report_histories(folders, sample=0, seed=1):
    redactor, rows, everything = Redactor(), [], []
    for folder in folders:
        asked = texts_in(folder)
        start = time.process_time()
        results = [
            redactor.redact(text) if name is None else redactor.redact_field(name, text)
            for name, text in asked
        ]
        seconds = time.process_time() - start
        found = [
            each
            for (name, text), result in zip(asked, results, strict=True)
            if result != text
            for each in _in_context(redactor, name, text, result)
        ]
        megabytes = sum(len(text) for _, text in asked) / 1e6
        distinct = len({value for _, value, _ in found})
        rows.append([folder.name, megabytes, len(found), distinct, seconds])
        everything += found
    print_table("Real transcripts", ["", "MB", "redactions", "distinct", "CPU s"], rows)
    chosen = random.Random(seed).sample(everything, min(sample, len(everything)))
    for number, (before, value, after) in enumerate(chosen, 1):
        print(number, json.dumps(f"{before}⟦{value}⟧{after}", ensure_ascii=False))


def texts_in(folder):
    recorder = _Recorder()
    for path in sorted(folder.rglob("*.jsonl")):
        try:
            reader = Reader(str(path), None, recorder)
        except NotATranscript:
            continue
        while not reader.next_slice(_SLICE_BYTES).last:
            pass
        reader.close()
    return recorder.asked


def _in_context(redactor, name, text, result):
    label = f"{name}: " if name else ""
    for start, end in [(0, len(text))] if result == MASK else redactor.spans(text):
        before = label + text[max(0, start - _CONTEXT_CHARS) : start]
        yield before, text[start:end], text[end : end + _CONTEXT_CHARS]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.redaction")
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--sample", type=int, default=0, help="how many redactions to list")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    report_fakes()
    if arguments.folders:
        report_histories(arguments.folders, arguments.sample, arguments.seed)
