import argparse
import os
import platform
from pathlib import Path

from benchmarks import quality, writes

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("--data", type=Path, help="the folder with locomo/ and coding/")
parser.add_argument("--only", choices=("writes", "quality"))
arguments = parser.parse_args()

print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}\n")
if arguments.only in (None, "writes"):
    writes.report()
if arguments.only in (None, "quality"):
    if arguments.data:
        quality.report(arguments.data.resolve())
    else:
        print("Recall quality was not measured: it needs `make bench DATA=<folder>`.")
