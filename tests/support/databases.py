"""Harnesses' databases, which samples hold as SQL."""

import shutil
from contextlib import closing
from pathlib import Path

import apsw


def execute(path, script, bindings=None):
    with closing(apsw.Connection(str(path))) as db:
        return db.execute(script, bindings).fetchall()


def copy_sample(sample, target):
    shutil.copytree(sample, target, dirs_exist_ok=True)
    for script in list(target.rglob("*.sql")):
        execute(script.with_suffix(""), script.read_text())
        script.unlink()
    return target


def sample(harness, target):
    """A harness's home, with the contract's one session."""
    return copy_sample(Path(__file__).parents[1] / "contract/samples" / harness / "home", target)
