"""What ships: the schema, the demo and the wheel."""

import json
import os
import re
import sys
import zipfile
from pathlib import Path

import recalld_harnesses as harnesses
from recalld_protocol import schema

ROOT = Path(__file__).parent.parent


def test_the_schema_is_current_and_lists_what_the_daemon_serves(daemon):
    published = json.loads((ROOT / "protocol/schema.json").read_text())
    assert published == json.loads(json.dumps(schema.schema())), "run `make schema`"
    assert set(daemon("hello")["methods"]) == set(published["methods"])


def test_doctor_knows_the_versions_that_the_tests_install():
    pins = dict(re.findall(r"\[([\w-]+)\]=\S+@(\S+)", (ROOT / ".ci/harnesses").read_text()))
    tested = {each.name: each.tested_version for each in harnesses.every() if each.name in pins}
    assert "gemini" in tested
    assert tested == {name: pins[name] for name in tested}


def test_the_demo_prints_what_the_readme_shows(stopped):
    printed = stopped.run(sys.executable, ROOT / "examples/demo.py").stdout
    assert f"```text\n{printed}```" in (ROOT / "README.md").read_text()
    assert os.listdir(stopped.home) == []


def test_the_wheel_runs_outside_the_checkout_and_has_the_units(stopped):
    stopped.run("hatchling", "build", "-t", "wheel", "-d", stopped.root, cwd=ROOT)
    (wheel,) = stopped.root.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := stopped.root / "site")
    for unit in (ROOT / "systemd").iterdir():
        assert (site / "recalld_units" / unit.name).read_bytes() == unit.read_bytes()

    page = "recalld_cli/viewer/page"
    assert _files(site / page) == _files(ROOT / "clients/cli" / page) != set()

    stopped.environment["PYTHONPATH"] = str(site)
    script = "import recalld, recalld_cli; print(recalld.__file__, recalld_cli.__file__)"
    assert stopped.run(sys.executable, "-c", script).stdout.count(str(site)) == 2
    assert stopped.json("memory", "add", "from the wheel")["created"]


def _files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*")}
