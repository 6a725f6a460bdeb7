"""Running `recall hook` as a harness does."""

import json
import subprocess
import sys
from dataclasses import dataclass

# A busy test machine must not turn into a missed hook.
PATIENT = {"RECALLD_HOOK_DEADLINE_MS": "60000", "RECALLD_AUTOSTART": "off"}

_HARNESS = """
import subprocess, sys
for line in sys.stdin:
    done = subprocess.run(sys.argv[1], shell=True, input=line, capture_output=True, text=True)
    print(done.stdout, flush=True)
"""


@dataclass
class Answer:
    raw: str
    stderr: str = ""

    @property
    def context(self):
        output = json.loads(self.raw.strip() or "{}").get("hookSpecificOutput", {})
        return output.get("additionalContext", "")

    @property
    def warning(self):
        return json.loads(self.raw.strip() or "{}").get("systemMessage", "")


def payload(transcript, event, **fields):
    common = {
        "session_id": transcript.session,
        "transcript_path": str(transcript.path),
        "cwd": transcript.cwd,
    }
    return json.dumps({**common, "hook_event_name": event, **fields})


def hook(daemon, transcript, event, environment=None, **fields):
    done = daemon.recall(
        "hook",
        transcript.harness,
        input=payload(transcript, event, **fields),
        environment={**PATIENT, **(environment or {})},
    )
    assert "skipped" not in done.stderr
    return Answer(done.stdout, done.stderr)


def start(daemon, transcript, source="startup", **options):
    return hook(daemon, transcript, "SessionStart", source=source, **options)


def ask(daemon, transcript, prompt, **options):
    """The hook runs before the prompt reaches the file."""
    answer = hook(daemon, transcript, "UserPromptSubmit", prompt=prompt, **options)
    transcript.prompt(prompt)
    return answer


def end(daemon, transcript, **options):
    return hook(daemon, transcript, "SessionEnd", reason="other", **options)


class Harness:
    """A process with a harness's name that runs hooks through a shell, and can be killed."""

    def __init__(self, daemon, transcript):
        program = daemon.root / {"claude-code": "claude"}.get(
            transcript.harness, transcript.harness
        )
        program.write_text(_HARNESS)
        self._transcript = transcript
        self._process = subprocess.Popen(
            [sys.executable, program, f"recall hook {transcript.harness}; true"],
            env={**daemon.environment, **PATIENT},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def hook(self, event, **fields):
        print(payload(self._transcript, event, **fields), file=self._process.stdin, flush=True)
        return Answer(self._process.stdout.readline())

    def kill(self):
        self._process.kill()
        self._process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process.poll() is None:
            self.kill()
