"""A feature writes only its own tables, and reads another's only through a view or a text index."""

import ast
import json
import re
import sys
from pathlib import Path

import apsw
import pytest

from recalld import app
from tests.support import audited, hooks
from tests.support.filled import SHOP, answers, fill
from tests.support.samples import record
from tests.support.transcripts import ClaudeCode

FOLDER = Path(app.__file__).with_name("features")


def owners_by_kind():
    """For tables and for views, the feature that declares each."""
    db, owners = apsw.Connection(""), {"table": {}, "virtual": {}, "view": {}}
    for name, feature in zip(app.NAMES, app.FEATURES, strict=True):
        db.execute("".join(projection.schema for projection in feature.projections))
        for _, table, kind, *_ in db.execute("PRAGMA table_list"):
            if kind in owners and not table.startswith("sqlite_"):
                owners[kind].setdefault(table, name)
    return owners["table"] | owners["virtual"], owners["view"]


TABLES, VIEWS = owners_by_kind()
# The core defines a text index's two tables, and FTS5 cannot be searched through a view.
INDEXES = {
    table.replace("_terms", part)
    for table in TABLES
    for part in ("_terms", "_passages")
    if table.endswith("_terms")
}


def is_allowed(feature, action, table):
    return TABLES.get(table, feature) == feature or (action == "reads" and table in INDEXES)


def trespasses(uses):
    # SQLite names no view where a statement takes no column, as in `SELECT count(*)`.
    return {
        (feature, action, table)
        for feature, action, table, column, view in uses
        if not is_allowed(feature, action, table)
        and not (action == "reads" and (view in VIEWS or not column))
    }


def use_everything(daemon):
    fill(daemon)
    agent = ClaudeCode(daemon.user_home)
    hooks.start(daemon, agent)
    hooks.ask(daemon, agent, "Why are the invoice totals a cent off?")
    hooks.end(daemon, agent)
    daemon.settle()
    answers(daemon)
    model = {"provider": "local", "id": "small", "context_window": 8000}
    daemon("context.plan", session="live", model=model)
    daemon("recall", query="how do invoices round", session="fork", auto=True)
    daemon("recall", query="a queue for the mailer", cwd=SHOP)
    daemon("reflect", query="how do invoices round")
    daemon("agent.handoff", session="live")
    daemon("timeline")
    record(daemon, "strict", "Never push to main.", cwd=SHOP)
    daemon("lesson.accept", id=daemon("lesson.list")["lessons"][0]["id"])
    for method in ("agent.list", "agent.cost", "capture.status", "storage", "observation.list"):
        daemon(method)
    for method in ("compaction.preview", "compaction.graph", "session.preview"):
        daemon(method, session="live")
    daemon("export", path=str(daemon.root / "export.jsonl"))
    daemon("purge", session="fork")
    daemon("purge", text="half to even")
    daemon("session.import", paths=[str(daemon.root / "export.jsonl")])
    daemon.settle()


def test_a_running_daemon_keeps_to_that(stopped):
    report = stopped.root / "uses.json"
    use_everything(stopped.start((sys.executable, "-P", audited.__file__, report, "serve")))
    assert stopped.stop() == 0
    uses = json.loads(report.read_text())
    assert len({feature for feature, *_ in uses}) > 15
    assert ["recall", "reads", "session_rows", "flushed", "sessions"] in uses
    assert trespasses(uses) == set()


@pytest.mark.parametrize(
    ("statement", "found"),
    [
        ("SELECT id FROM sessions", None),
        ("SELECT owner FROM entry_passages", None),
        ("SELECT id FROM session_rows", ("reads", "session_rows")),
        ("WITH own AS (SELECT name FROM leases) SELECT * FROM own", ("reads", "leases")),
        ("UPDATE session_rows SET size = 0", ("writes", "session_rows")),
        ("DELETE FROM entry_passages", ("writes", "entry_passages")),
    ],
)
def test_a_trespass_is_noticed(statement, found):
    db, uses = apsw.Connection(""), set()
    db.execute(app.CATALOG.schema)
    db.authorizer = audited.authorizer(uses)
    exec("db.execute(text)", {"__name__": "recalld.features.bank", "db": db, "text": statement})
    assert trespasses(uses) == ({("bank", *found)} if found else set())


def test_no_sql_in_the_source_names_anothers_table():
    """This covers the statements that the daemon above never came to."""
    named = {
        (path.relative_to(FOLDER).parts[0], table)
        for path in FOLDER.glob("*/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for table in re.findall(r"\b(?:FROM|JOIN|INTO|UPDATE)\s+(\w+)", node.value)
    }
    assert ("sessions", "session_rows") in named
    assert {
        (feature, table) for feature, table in named if not is_allowed(feature, "reads", table)
    } == set()
