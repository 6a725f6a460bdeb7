import pytest

from recalld.sessions import brief
from recalld_protocol.entries import Text, ToolCall, ToolResult


def after(command, output):
    return brief.gather(
        [
            ("user", [Text("mend the tariff build")]),
            ("assistant", [ToolCall(id="c", name="bash", arguments={"command": command})]),
            ("tool", [ToolResult(call_id="c", text=output)]),
            ("assistant", [Text("There.")]),
        ]
    )


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("npm run build 2>&1 | head -30", "a.ts(5,1): error TS2305: no member", True),
        ("pytest | tail -5", "FAILED test_a.py::test_b\n1 failed, 3 passed", True),
        ("cargo build |& tee log", "error[E0432]: unresolved import", True),
        ("make check || true", "make: *** [check] Error 2", True),
        ("pytest | tail -5", "test_error_page PASSED\n4 passed, 0 failed, 0 errors", False),
        ("pytest", "error: this one is expected\n4 passed", False),
        ("tree-sitter generate", "", False),
    ],
)
def test_a_pipe_does_not_turn_a_failure_into_a_pass(command, output, failed):
    material = after(command, output)
    assert (len(material.failed), len(material.passed)) == (failed, not failed)
    assert material.unfinished == failed


def test_short_replies_do_not_crowd_out_the_request_that_they_follow():
    typed = ["port the selector", "release a new version", "minor, not patch", "yeah, ship it all"]
    material = brief.gather([("user", [Text(text)]) for text in typed])
    assert "release a new version" in brief.render(material)
