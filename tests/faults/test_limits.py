"""Each limit is written down, and past it comes a refusal that names it, at little cost."""

import re
import resource
from pathlib import Path

import msgspec.inspect as types
import pytest

from recalld_protocol import limits, rules_document, schema
from tests.support.daemon import Daemon, eventually
from tests.support.samples import entry

MEMORY_CAP_BYTES = 600 * 2**20
CPU_CAP_SECONDS = 60
# Users' and tools' own content, and the id of a request. Only the frame bounds these.
FREE = {"Text", "Thinking", "Summary", "ToolCall", "ToolResult", "Image", "Cancel"}
FREE_FIELDS = {"arguments", "payload"}


@pytest.fixture(scope="module")
def capped():
    with Daemon() as daemon:
        pid = daemon.start().process.pid
        resource.prlimit(pid, resource.RLIMIT_DATA, (MEMORY_CAP_BYTES,) * 2)
        resource.prlimit(pid, resource.RLIMIT_CPU, (CPU_CAP_SECONDS,) * 2)
        yield daemon
        assert "a request failed" not in daemon.stderr
        assert daemon("status")["pid"] == pid


def capped_command(daemon, *words, **options):
    limit = f"--data={MEMORY_CAP_BYTES}", f"--cpu={CPU_CAP_SECONDS}"
    return daemon.run("prlimit", *limit, "recall", *words, check=False, **options)


def test_the_table_has_every_limit_with_its_value():
    table = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    rows = re.findall(r"^\|[^|]*\| ([\d,]+)( MiB)?[^|]*\|.*\| `([A-Z_]+)` \|$", table, re.M)
    stated = {name: int(n.replace(",", "")) * (2**20 if mib else 1) for n, mib, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


def excesses(kind, seen):
    """For each bound within a type: the bound, and a value that is just past it."""
    match kind:
        case types.Metadata():
            yield from excesses(kind.type, seen)
        case types.UnionType():
            for each in kind.types:
                yield from excesses(each, seen)
        case types.StructType() if kind.cls.__name__ not in FREE:
            for field in kind.fields:
                if field.name not in FREE_FIELDS and (kind.cls, field.name) not in seen:
                    seen.add((kind.cls, field.name))
                    for bound, value in excesses(field.type, seen):
                        yield bound, {field.encode_name: value}
        case types.StrType():
            yield kind.max_length, "/" * ((kind.max_length or 0) + 1)
        case types.IntType() | types.FloatType():
            yield kind.le, (kind.le or 0) + 1
        case types.ListType() | types.VarTupleType():
            yield kind.max_length, [example(kind.item_type)] * ((kind.max_length or 0) + 1)
            yield from ((bound, [value]) for bound, value in excesses(kind.item_type, seen))
        case types.DictType():
            keys = map(str, range((kind.max_length or 0) + 1))
            yield kind.max_length, dict.fromkeys(keys, example(kind.value_type))
        case types.AnyType():
            yield None, None


def example(kind):
    match kind:
        case types.Metadata():
            return example(kind.type)
        case types.UnionType():
            return example(kind.types[0])
        case types.LiteralType():
            return kind.values[0]
        case types.StructType():
            fields = [field for field in kind.fields if field.required] or kind.fields[:1]
            tag = {kind.tag_field: kind.tag} if kind.tag else {}
            return tag | {field.encode_name: example(field.type) for field in fields}
    samples = {types.ListType: [], types.DateTimeType: "2026-01-01T00:00:00Z", types.IntType: 1}
    return samples.get(type(kind), "/")


def test_every_parameter_has_a_bound_and_its_refusal_names_both(capped):
    seen, tried, served = set(), 0, capped("hello")["methods"]
    for method in served:
        for bound, params in excesses(types.type_info(schema.METHODS[method]), seen):
            (name,) = params
            assert bound is not None, f"{method} takes a `{name}` of any size"
            refused = capped.refusal(method, **params)
            assert refused.kind == "invalid_params"
            assert f"<= {bound}" in refused.message and name in refused.message, (method, name)
            tried += 1
    assert tried > len(served)


def nested(key, depth, innermost):
    return {key: nested(key, depth - 1, innermost)} if depth else innermost


def test_frames_nesting_and_filters_past_their_limits(capped):
    deep = nested("a", limits.NESTING_DEPTH_MAX, 1)
    call = {"type": "tool_call", "id": "1", "name": "tool", "arguments": deep}
    negations = nested("not", limits.NESTING_DEPTH_MAX, {"tags": []})
    crowded = {**call, "arguments": [["a"]] * 2_000_000}
    wide = {"or": [{"or": [{"tags": ["a"]}] * 30}] * 30}
    for bound, method, params in [
        (limits.FRAME_BYTES_MAX, "memory.add", {"content": "x" * 2 * limits.FRAME_BYTES_MAX}),
        (limits.NESTING_DEPTH_MAX, "session.append", {"session": "s", "entries": [entry([call])]}),
        (
            limits.REQUEST_VALUES_MAX,
            "session.append",
            {"session": "s", "entries": [entry([crowded])]},
        ),
        (limits.NESTING_DEPTH_MAX, "memory.search", {"query": "", "tag_groups": [negations]}),
        (limits.TAG_CONDITIONS_MAX, "memory.search", {"query": "", "tag_groups": [wide] * 2}),
    ]:
        refused = capped.refusal(method, **params)
        assert (refused.kind, f" {bound} " in refused.message) == ("limit", True)
    assert capped("memory.search", query="", tag_groups=[wide])["hits"] == []
    assert not capped("privacy.check", payload='\\",[' * limits.REQUEST_VALUES_MAX)["changed"]


@pytest.mark.parametrize("name", ["MEMORY.md", "config.toml", "synonyms.json"])
def test_a_huge_file_is_named_and_not_read(capped, name):
    path = capped.home / name
    with open(draft := capped.root / "draft", "wb") as file:
        file.truncate(2**34)
    draft.rename(path)
    capped("config.reload")
    warnings = eventually(lambda: [each for each in capped("status")["warnings"] if name in each])
    assert re.search(r"\d{7} bytes", warnings[0])
    path.unlink()
    capped("config.reload")


@pytest.mark.parametrize(
    ("opening", "bound"),
    [
        (
            '{"type":"recalld.export","format":1,"at":"2026-01-01T00:00:00Z"}',
            "EXPORT_LINE_BYTES_MAX",
        ),
        ("<!-- recalld.export 1 -->\n```", "MEMORY_CHARS_MAX"),
    ],
)
def test_a_huge_line_of_an_export_is_skipped(capped, tmp_path, opening, bound):
    with open(path := tmp_path / "export", "w") as file:
        file.write(f"{opening}\n")
        file.seek(2 * limits.EXPORT_LINE_BYTES_MAX)
        file.write("\n```\n")
    problem = capped("session.import", paths=[str(path)])["problems"][0]
    assert (problem["line"], f" {getattr(limits, bound)} " in problem["cause"]) == (2, True)


def test_endless_input_to_a_command_or_a_hook(capped):
    with open("/dev/zero") as endless:
        command = capped_command(capped, "memory", "add", "-", stdin=endless)
        hook = capped_command(capped, "hook", "claude-code", stdin=endless)
    assert (command.returncode, f"{limits.FRAME_BYTES_MAX} bytes" in command.stderr) == (1, True)
    # A hook that runs out of time says nothing, which is as harmless.
    assert (hook.returncode, hook.stdout) == (0, "")
    assert not hook.stderr or f"{limits.HOOK_PAYLOAD_BYTES_MAX} bytes" in hook.stderr


def test_long_runs_in_the_memory_file_cost_no_more_than_their_length():
    """At this size, a parser that is quadratic does not end before the test is stopped."""
    for row in (" " * 10**6 + "x", "---" + " " * 90_000 + "x"):
        assert len(rules_document.parse(row).lines) == 1
    with pytest.raises(ValueError, match=str(limits.MEMORY_CHARS_MAX)):
        rules_document.parse("a\n" + " bbbbbbbb\n" * 100_000)
    with pytest.raises(ValueError, match=f"{limits.RULE_LINES_MAX} rules"):
        rules_document.parse("a\n" * (limits.RULE_LINES_MAX + 1))
