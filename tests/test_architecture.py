"""Features use only those before them, and only what those publish."""

import ast
from importlib import import_module
from pathlib import Path

from recalld import app

FOLDER = Path(app.__file__).with_name("features")


def uses():
    """Each import of another feature: the importing file, its feature, the other, its module."""
    for path in FOLDER.glob("*/**/*.py"):
        own = path.relative_to(FOLDER).parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name = ".".join(filter(None, (getattr(node, "module", ""), alias.name)))
                    if name.startswith("recalld.features."):
                        other, module = [*name.split(".")[2:], ""][:2]
                        yield from [(path.name, own, other, module)] * (other != own)


def test_every_folder_is_a_feature():
    assert sorted(app.NAMES) == sorted(path.parent.name for path in FOLDER.glob("*/__init__.py"))


def test_a_feature_uses_only_earlier_ones():
    found = list(uses())
    assert ("methods.py", "memory", "callers", "callers") in found
    assert [use for use in found if app.NAMES.index(use[2]) > app.NAMES.index(use[1])] == []


def test_a_feature_uses_only_what_another_publishes():
    public = {name: import_module(f"recalld.features.{name}").__all__ for name in app.NAMES}
    assert [use for use in uses() if use[3] not in public[use[2]]] == []
