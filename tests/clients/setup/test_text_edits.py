"""Whatever a file holds and however it is laid out, adding and removing are exact opposites."""

import json
import tempfile
import tomllib
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from recalld_harnesses.shared.wiring import json_text
from recalld_harnesses.shared.wiring.settings import JsoncSettings, JsonSettings, TomlSettings

texts = st.text('ab"\\{}[],: \n\u2028é🦦', max_size=5)
values = st.recursive(
    st.none() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def holding(name, inner):
    return st.builds(
        lambda before, ours, after: before | ours | after,
        st.dictionaries(texts, values, max_size=2),
        st.fixed_dictionaries({}, optional={name: inner}),
        st.dictionaries(texts, values, max_size=2),
    )


def edited(kind, text, blanks, edit):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "settings")
        path.write_bytes(text.encode())
        edit(settings := kind(path, blanks))
        settings.save()
        return path.read_bytes().decode()


@given(
    data=holding("hooks", holding("Stop", st.lists(values, max_size=2))),
    indent=st.sampled_from([None, 0, 2, 4, "\t"]),
    separators=st.sampled_from([(",", ":"), (",", ": "), (" , ", " : ")]),
    newline=st.sampled_from(["\n", "\r\n"]),
    end=st.sampled_from(["", "\n", "\n\n"]),
)
def test_json(data, indent, separators, newline, end):
    text = json.dumps(data, indent=indent, separators=separators, ensure_ascii=False) + end
    text, blanks, ours = text.replace("\n", newline), {}, {"hooks": [{"command": "a\nb"}]}
    added = edited(JsonSettings, text, blanks, lambda file: file.append(("hooks", "Stop"), ours))
    groups = data.setdefault("hooks", {}).setdefault("Stop", [])
    groups.append(ours)
    assert json.loads(added) == data
    key = ("hooks", "Stop", len(groups) - 1)
    assert edited(JsonSettings, added, blanks, lambda file: file.delete(key)) == text


GAPS = ["", " ", "\n  ", ' // "a", }\n', "// b  \n", " /* , ] */ ", "/* c\n // */", "\n  // d\n  "]


@st.composite
def commented(draw, value):
    def gap():
        return draw(st.sampled_from(GAPS))

    def written(value):
        if isinstance(value, dict):
            members = [f"{json.dumps(name)}:{gap()}{written(each)}" for name, each in value.items()]
        elif isinstance(value, list):
            members = list(map(written, value))
        else:
            return json.dumps(value)
        inside = ",".join(gap() + each + gap() for each in members)
        comma = draw(st.sampled_from(["", ","])) if members else ""
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        return opening + inside + comma + gap() + closing

    return gap() + (written(value) if value or draw(st.booleans()) else "") + gap()


@given(
    drawn=st.data(),
    data=holding("hooks", holding("Stop", st.lists(st.just("http://a/*") | values, max_size=2))),
    newline=st.sampled_from(["\n", "\r\n"]),
)
def test_json_with_comments(drawn, data, newline):
    text, blanks = drawn.draw(commented(data)).replace("\n", newline), {}
    added = edited(JsoncSettings, text, blanks, lambda file: file.append(("hooks", "Stop"), [1]))
    groups = data.setdefault("hooks", {}).setdefault("Stop", [])
    groups.append([1])
    assert json.loads(json_text.plain(added)) == data
    assert [*map(str.strip, json_text.comments(added))] == [
        *map(str.strip, json_text.comments(text))
    ]
    key = ("hooks", "Stop", len(groups) - 1)
    assert edited(JsoncSettings, added, blanks, lambda file: file.delete(key)) == text


def test_comments_stay_beside_their_lines_and_outlast_our_entry():
    blanks = {}
    added = edited(JsoncSettings, '{\n  "a": 1 // One.\n}', blanks, lambda f: f.put(("ours",), 2))
    assert added == '{\n  "a": 1, // One.\n  "ours": 2\n}'
    later = added.replace('  "ours": 2', '  // Why.\n  "ours": 2,\n  // Three.\n  "b": 3')
    removed = edited(JsoncSettings, later, blanks, lambda file: file.delete(("ours",)))
    assert removed == '{\n  "a": 1, // One.\n  // Why.\n  // Three.\n  "b": 3\n}'


PIECES = [
    "",
    "# [servers.ours]",
    'quoted{n} = """\n[servers.ours]\ncommand = "]"\n"""',
    "nested{n} = [\n  [1],\n  # ]\n  [2],\n]",
    "dotted{n}.key = {{ a = 1 }}  # Inline.",
    "  [table{n}]  # Indented.",
    "[[rows]]",
    '[servers."other {n}"]',
]


@given(
    pieces=st.lists(st.sampled_from(PIECES), max_size=8),
    newline=st.sampled_from(["\n", "\r\n"]),
    end=st.sampled_from(["", "\n"]),
    command=texts,
)
def test_toml(pieces, newline, end, command):
    text = "\n".join(piece.format(n=n) for n, piece in enumerate(pieces)) + end
    text, blanks, key = text.replace("\n", newline), {}, ("servers", "ours")

    def add(file):
        file.add_table(key, {"command": "old"})
        file.put((*key, "command"), command)
        file.put((*key, "args"), [command])
        file.put(("top",), 5)

    def remove(file):
        file.delete(key)
        file.delete(("top",))

    added = edited(TomlSettings, text, blanks, add)
    expected = tomllib.loads(text) | {"top": 5}
    expected.setdefault("servers", {})["ours"] = {"command": command, "args": [command]}
    assert tomllib.loads(added) == expected
    assert edited(TomlSettings, added, blanks, remove) == text
