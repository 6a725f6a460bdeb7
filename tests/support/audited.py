"""`python audited.py FILE serve`: a daemon that notes in FILE which feature uses which table.

SQLite calls the authorizer while it prepares a statement, so the stack shows who wrote that.
"""

import atexit
import json
import sys
from pathlib import Path

import apsw

from recalld.__main__ import main

_ACTIONS = {
    apsw.SQLITE_READ: "reads",
    **dict.fromkeys((apsw.SQLITE_INSERT, apsw.SQLITE_UPDATE, apsw.SQLITE_DELETE), "writes"),
}


def calling_feature():
    frame = sys._getframe()
    while frame := frame.f_back:
        if (module := frame.f_globals["__name__"]).startswith("recalld.features."):
            return module.split(".")[2]
    return None


def authorizer(uses):
    """Adds to the set each feature, action, table, column, and the view that led there."""

    def note(action, table, column, _database, view):
        if action in _ACTIONS and (feature := calling_feature()):
            uses.add((feature, _ACTIONS[action], table, column, view))
        return apsw.SQLITE_OK

    return note


if __name__ == "__main__":
    uses, report = set(), Path(sys.argv.pop(1))

    def audit(db):
        if Path(db.filename).name.startswith("index."):
            db.authorizer = authorizer(uses)

    apsw.connection_hooks.append(audit)
    atexit.register(lambda: report.write_text(json.dumps(list(uses))))
    main()
