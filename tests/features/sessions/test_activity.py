import pytest

from recalld.features.sessions.activity import Ran, Touched, activities, files_to_edit
from recalld_protocol.entries import Text, ToolCall, ToolResult

PATCH = """*** Begin Patch
*** Update File: old name.py\r
*** Move to: new.py
@@
-*** Delete File: quoted.py
*** Add File: added.py
*** Delete File: gone.py
*** End Patch
"""
PATCHED = ["old name.py", "new.py", "added.py", "gone.py"]


@pytest.mark.parametrize(
    ("tool", "arguments", "paths"),
    [
        ("edit", {"path": "a.py", "edits": []}, ["a.py"]),
        ("write", {"path": "a.py", "content": PATCH}, ["a.py"]),
        ("Edit", {"file_path": "/srv/a.py"}, ["/srv/a.py"]),
        ("MultiEdit", {"file_path": "/srv/a.py"}, ["/srv/a.py"]),
        ("NotebookEdit", {"notebook_path": "/srv/a.ipynb"}, ["/srv/a.ipynb"]),
        ("apply_patch", PATCH, PATCHED),
        ("apply_patch", {"command": PATCH}, PATCHED),
        ("Bash", {"command": f"apply_patch <<'END'\n{PATCH}END"}, PATCHED),
        ("shell", {"command": ["apply_patch", PATCH]}, PATCHED),
        ("Bash", {"command": f"cat <<'END'\n{PATCH}END"}, []),
        ("Read", {"file_path": "/srv/a.py"}, []),
        ("Edit", {"file_path": 7}, []),
        ("apply_patch", None, []),
    ],
)
def test_the_files_that_a_call_will_change(tool, arguments, paths):
    assert files_to_edit(tool, arguments) == paths


def test_a_result_belongs_to_the_nearest_earlier_call_with_its_id():
    blocks = [
        ToolResult("1", "stray"),
        ToolCall("1", "bash", {"command": "make"}),
        ToolCall("1", "exec_command", {"cmd": "make test"}),
        ToolCall("2", "shell", {"command": ["/bin/bash", "-lc", "make lint"]}),
        Text("waiting"),
        ToolResult("2", "clean"),
        ToolResult("1", "2 failed", is_error=True),
    ]
    assert list(activities(blocks)) == [
        Ran("make", None, ""),
        Ran("make test", True, "2 failed"),
        Ran("make lint", False, "clean"),
    ]


@pytest.mark.parametrize(
    ("tool", "arguments", "touched"),
    [
        ("Edit", {"file_path": "a.py"}, [Touched("a.py", True)]),
        ("read", {"path": "a.py"}, [Touched("a.py", False)]),
        ("exec_command", {"cmd": "sed -n '1,80p' src/a.py"}, [Touched("src/a.py", False)]),
        ("exec_command", {"cmd": "nl -ba ./a.py | head"}, [Touched("./a.py", False)]),
        ("exec_command", {"cmd": "cat a > b"}, []),
    ],
)
def test_only_a_call_that_did_not_fail_touches_a_file(tool, arguments, touched):
    for failed in (False, True):
        done = activities([ToolCall("1", tool, arguments), ToolResult("1", "", failed)])
        assert [each for each in done if isinstance(each, Touched)] == ([] if failed else touched)
