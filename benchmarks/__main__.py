import argparse
import os
import platform
from pathlib import Path

from benchmarks import (
    answers,
    first_hour,
    hidden,
    imports,
    plans,
    quality,
    redaction,
    replay,
    scale,
    sync,
    writes,
)

# Each takes the folder of labelled data. Those in the second group cannot do without it.
PLAIN = {
    "writes": lambda _: writes.report(),
    "import": imports.report,
    "plan-speed": lambda _: plans.report_speed(),
    "recall": lambda _: scale.report(scale.USUAL),
    "redaction": redaction.report,
    "sync": sync.report,
    "hook": lambda _: scale.report_hook(),
    "large": lambda _: scale.report(scale.LARGE),
}
LABELLED = {
    "answers": answers.report,
    "first-hour": first_hour.report,
    "replay": replay.report,
    "quality": quality.report,
    "plans": plans.report,
    "hidden": hidden.report,
}
ORDER = (
    "writes",
    "first-hour",
    "answers",
    "replay",
    "quality",
    "plans",
    "import",
    "plan-speed",
    "recall",
    "hook",
    "large",
    "redaction",
    "sync",
    "hidden",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--data", type=Path, help="the folder with histories/, locomo/ and coding/")
parser.add_argument("--only", nargs="+", choices=ORDER, default=ORDER)
arguments = parser.parse_args()
data = arguments.data and arguments.data.resolve()

print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}\n")
for name in arguments.only:
    if name in PLAIN or data:
        (PLAIN | LABELLED)[name](data)
    else:
        print(f"Not measured: {name}. It needs `make bench DATA=<folder>`.\n")
