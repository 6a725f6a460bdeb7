"""Which commits a command made."""

import pytest

from recalld.features.episodes.commits import made
from recalld.features.sessions.activity import Ran

PRINTED = "[main 1a2b3c4] Round half to even\n 1 file changed"
ONE = [("1a2b3c4", "Round half to even")]


@pytest.mark.parametrize(
    ("command", "failed", "output", "expected"),
    [
        ("git add -A && git commit -m 'Round half to even'", False, PRINTED, ONE),
        ("git commit -F message && git push", True, f"{PRINTED}\nfatal: no remote", ONE),
        ("git -C /tmp/shop commit --amend --no-edit", False, PRINTED, ONE),
        (
            "git commit -m 'Explain git init'",
            False,
            PRINTED.replace("n 1", "n (root-commit) 1"),
            ONE,
        ),
        ("git commit -qm 'Round half to even'", False, "", [("", "Round half to even")]),
        ("git commit -m 'Round' | tail", False, "nothing to commit, working tree clean", []),
        ("git commit -m 'Round'", True, "the hook failed", []),
        ("cd /tmp/trial && git commit -m 'Round'", False, PRINTED, []),
        ("grep -r 'git commit' logs", False, PRINTED, []),
    ],
)
def test_commits_are_read_from_gits_output_or_else_the_command(command, failed, output, expected):
    assert made(Ran(command, failed, output), "/tmp/shop") == expected
