import argparse
import os
import platform
from pathlib import Path

from benchmarks import plans, quality, writes

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--data", type=Path, help="the folder with locomo/ and coding/")
parser.add_argument("--only", choices=("writes", "quality", "plans"))
arguments = parser.parse_args()

print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}\n")
if arguments.only in (None, "writes"):
    writes.report()
for name, module in (("quality", quality), ("plans", plans)):
    if arguments.only in (None, name) and arguments.data:
        module.report(arguments.data.resolve())
    elif arguments.only in (None, name):
        print(f"Not measured: {name}. It needs `make bench DATA=<folder>`.")
