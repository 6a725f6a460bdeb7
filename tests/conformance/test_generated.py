import pytest

from protocol import generate
from protocol.generate import go, model, typescript

STRING, NULL = {"type": "string"}, {"type": "null"}


def test_committed_types_are_those_of_the_schema():
    stale = [path.name for path, text in generate.sources().items() if path.read_text() != text]
    assert not stale, "run `make schema`"


def protocol_with(field):
    return model.read(
        {
            "methods": {},
            "notifications": {},
            "tools": {},
            "offered_tools": {},
            "override_prefixes": [],
            "error_kinds": ["limit"],
            "$defs": {"Node": {"properties": {"x": field}}, "Level": {"enum": [1, 2]}},
        }
    )


@pytest.mark.parametrize(
    ("field", "in_typescript", "in_go"),
    [
        ({"type": "boolean", "default": False}, "boolean", "bool"),
        ({"type": "boolean", "default": True}, "boolean", "*bool"),
        ({"anyOf": [STRING, NULL], "default": None}, "string | null", "*string"),
        ({"anyOf": [STRING, NULL]}, "string | null", "Nullable[string]"),
        ({"anyOf": [{"$ref": "#/$defs/Node"}, NULL], "default": None}, "Node | null", "*Node"),
        ({"$ref": "#/$defs/Level", "default": 1}, "1 | 2", "*int64"),
        ({"type": "array", "items": {"anyOf": [STRING, NULL]}}, "(string | null)[]", "[]*string"),
        ({"type": "array", "prefixItems": [STRING, STRING]}, "string[]", "[]string"),
        ({"type": "object"}, "{ [key: string]: unknown }", "map[string]any"),
    ],
)
def test_optional_field(field, in_typescript, in_go):
    assert f"  x?: {in_typescript};" in typescript.render(protocol_with(field))
    assert f"\tX {in_go} `" in go.render(protocol_with(field))


def test_unknown_construct_is_refused():
    with pytest.raises(ValueError, match=r"Node\.x"):
        protocol_with({"allOf": [STRING]})
