"""A real `recall ui`, and a real Chromium to look at it."""

import shutil
import signal
import subprocess
from contextlib import contextmanager

from tests.support.toolchains import missing


@contextmanager
def serving(daemon, *options, **environment):
    """Gives the page's address. It must end on Ctrl-C, and have met no error."""
    with subprocess.Popen(
        ["recall", "ui", *(options or ["--no-open"])],
        env=daemon.environment | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.send_signal(signal.SIGINT)
            printed = process.communicate(timeout=60)[1]
    assert process.returncode == 0 and "Traceback" not in printed, printed


@contextmanager
def chromium(home):
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("the viewer's tests need Chromium on PATH: apt install chromium")
    with sync_playwright() as playwright:
        environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
        with playwright.chromium.launch(executable_path=program, env=environment) as browser:
            yield browser


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def field(scope, name):
    return scope.get_by_label(name, exact=True)


def folder(shared, name):
    (shared.root / name).mkdir()
    return str(shared.root / name)
