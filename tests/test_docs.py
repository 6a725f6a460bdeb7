"""The manual agrees with the product: its examples run, and it leaves nothing out."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from docs import generate
from recalld.app import SECTIONS
from recalld.core.config import Settings
from recalld.core.log import lines
from recalld_cli.app import whole
from recalld_protocol import schema

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text()
    for page in (
        ROOT / "README.md",
        ROOT / "protocol/README.md",
        *sorted(ROOT.glob("docs/**/*.md")),
    )
}


def blocks(language, text=None):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        block for each in ([text] if text else PAGES.values()) for block in pattern.findall(each)
    ]


def commands(text=None):
    typed = (
        line for block in blocks("sh", text) for line in block.replace("\\\n", " ").splitlines()
    )
    words = (shlex.split(line, comments=True) for line in typed if line.startswith("recall "))
    return [
        each[1 : next((at for at, word in enumerate(each) if word in ("|", ">", "<", "&&")), None)]
        for each in words
    ]


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", prose):
            linked = (page.parent / target).resolve() if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                ]
                assert anchor in slugs, (page.name, target, anchor)


def test_the_readme_links_every_page():
    assert [
        page.name
        for page in PAGES
        if ROOT / "docs" in page.parents
        and f"({page.relative_to(ROOT)})" not in PAGES[ROOT / "README.md"]
    ] == []


def test_every_command_in_an_example_is_accepted():
    assert len(commands()) > 40
    for arguments in commands():
        whole().parse_args(arguments, exit_on_error=False, print_error=False)


def test_every_example_of_settings_is_accepted():
    defaults = Settings({section.table: section() for section in SECTIONS})
    assert len(blocks("toml")) > 8
    for block in blocks("toml"):
        tables = {
            name: values
            for name, values in tomllib.loads(block).items()
            if name not in ("project", "mcp_servers")
        }
        assert defaults.with_tables(tables, "file").warnings == (), block


def test_the_generated_pages_are_current():
    for page, text in generate.pages().items():
        assert PAGES[page] == text, "`make schema` writes it"


def test_every_method_is_in_the_manual():
    wire = PAGES[ROOT / "protocol/README.md"]
    for method in schema.METHODS:
        assert f"`{method}`" in wire or f"`{method.partition('.')[0]}.*`" in wire, method


def test_the_readmes_examples_work(daemon):
    typed = [
        each for each in commands(PAGES[ROOT / "README.md"]) if each[0] in ("memory", "search")
    ]
    outputs = [daemon.recall(*arguments).stdout for arguments in typed]
    assert "Releases are cut on Tuesdays." in outputs[-1]


def shortened(shown, real):
    if isinstance(shown, dict):
        return {name: shortened(value, real.get(name)) for name, value in shown.items()}
    if isinstance(shown, list):
        return [shortened(*pair) for pair in zip(shown, real, strict=True)]
    return "…" if shown == "…" and real else real


def test_the_protocols_example_is_a_real_exchange(daemon):
    (example,) = blocks("jsonrpc")
    rows, wire = [line[2:] for line in example.splitlines()], daemon.connect()
    for request, reply in zip(rows[::2], rows[1::2], strict=True):
        wire.socket.sendall(request.encode() + b"\n")
        assert shortened(json.loads(reply), wire.receive()) == json.loads(reply)


@pytest.mark.parametrize("example", blocks("json", PAGES[ROOT / "docs/store.md"]))
def test_the_logs_example_is_a_valid_line(example):
    assert lines.decode(example.encode()).seq == 7
