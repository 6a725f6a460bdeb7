"""Whether to take Linux's shortcuts. Hooks import this: keep it bare."""

import os
import sys

PORTABLE = "RECALL_TEST_PORTABLE"


def has_shortcuts() -> bool:
    """/proc, pidfd and inotify. The variable lets tests on Linux run the code that a Mac runs."""
    return sys.platform == "linux" and not os.environ.get(PORTABLE)
