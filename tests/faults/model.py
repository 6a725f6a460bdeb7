"""What the agents were told, and what the store must therefore hold."""

from dataclasses import dataclass, field
from pathlib import Path

from recalld.app import CATALOG
from recalld.core.log.verify import verify
from recalld.core.store.model import ReadModel
from tests.support.daemon import files_holding
from tests.support.stores import check_same_rows


@dataclass
class Model:
    facts: dict = field(default_factory=dict)
    entries: dict = field(default_factory=dict)
    # The words that were added to one shared memory, each under its lease.
    tally: list = field(default_factory=list)
    purged: list = field(default_factory=list)
    # What a subscriber was sent, over all of its connections.
    commits: list = field(default_factory=list)

    async def check(self, call):
        """Nothing acknowledged is lost or doubled, and nothing refused is there."""
        found = (await call("memory.search", query="", limit=1000))["hits"]
        facts = {each["id"]: each["content"] for each in found if "tally" not in each["tags"]}
        assert facts == self.facts, "facts were lost or doubled"
        for each in found:
            if "tally" in each["tags"]:
                words = each["content"].split()[1:]
                assert sorted(words) == sorted(self.tally), "an update was lost or doubled"
                assert each["revision"] == len(words) + 1, "an update was lost or doubled"
        for session, expected in self.entries.items():
            held = (await call("session.read", session=session, limit=1000))["entries"]
            assert [each["id"] for each in held] == expected, "entries were lost or doubled"

    def check_commits(self):
        """No gap, no exclusive lease beside another, and no write under a lease that had ended."""
        numbers = [commit["seq"] for commit in self.commits]
        assert numbers == list(range(1, len(numbers) + 1)), "the subscriber saw a gap"
        held = {}
        for commit in self.commits:
            for event in commit["events"]:
                if event["type"] == "lease.granted":
                    modes = [
                        each["mode"] for each in held.values() if each["name"] == event["name"]
                    ]
                    assert not modes or {*modes, event["mode"]} == {"shared"}, "leases overlap"
                    assert event["token"] == commit["seq"]
                    held[event["token"]] = event
                elif event["type"] == "lease.ended":
                    del held[event["token"]]
                elif event["type"] == "memory.revised":
                    assert int(event["memory"]["reason"]) in held, "a stale holder wrote"


def check_files(world, purged=()):
    """The log is whole, replaying it gives the live state, and what was purged is in no file."""
    for word in purged:
        assert files_holding(world.home, word) == [], "purged text is still on the disk"
    assert verify(world.paths, CATALOG.decode_stored, live=False).faults == []
    replayed = ReadModel(Path(world.paths.derived, "replayed.db"), CATALOG, world.store.log)
    replayed.catch_up()
    live = world.store.writer.model.db
    try:
        check_same_rows(live, replayed.db)
    finally:
        replayed.db.close()
