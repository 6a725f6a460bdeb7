"""A project with a past, so that one run of a slow harness can show all that it is given."""

import json

from tests.harnesses.model import Hang
from tests.support.daemon import eventually
from tests.support.transcripts import done, said

RULE = "Never push on Fridays."
_FACT = "The pallet scanner needs firmware 4.2."
_PRIVATE = "The vault opens at dawn."
_UNFINISHED = "Add a night rate to the tariff."
_CHECK = "test -e ready || { echo 'error: the tariff table is missing' >&2; exit 3; }"


class Served:
    """The run is to ask `question`, run `sh check.sh`, read `claimed`, write `also_claimed` and
    save `to_save`, in this order.
    """

    question = "Which firmware for the pallet scanner?"
    to_save = "Invoice totals round half to even."

    def __init__(self, rig, name):
        self.rig, self.harness = rig, rig.add(name)
        self._before = self._files()
        rig.set_up("pi", name)
        self._wired = self._files() - self._before
        rig.ask("memory.add", content=RULE, kind="rule", scope="project")
        rig.ask("memory.add", content=_FACT, scope="project")
        self._work_in_pi()
        self.claimed, self.also_claimed = rig.project / "cart.py", rig.project / "ledger.py"
        self.claimed.write_text("PENCE = 100\n")
        owner = rig.daemon.connect()
        owner("session.open", session="owner", harness="pi", cwd=str(rig.worktree("other")))
        for file in (self.claimed, self.also_claimed):
            owner("claim.acquire", session="owner", file=file.name)

    def check_requests(self, requests):
        first_seen = {
            RULE: 0,
            _FACT: 0,
            _UNFINISHED: 0,
            "Other agents are at work": 0,
            "It passed after `sh seed.sh`.": 1,
            "Ask the user before you change it": 2,
            "claimed a file that this call changes": 3,
        }
        for words, number in first_seen.items():
            counts = [request.text.count(words) for request in requests[: number + 1]]
            assert counts == [0] * number + [1], words
        (saved,) = self.rig.ask("memory.search", query="invoice totals")["hits"]
        assert saved["id"] in requests[4]

    def check_record(self, answer):
        """Returns the session, which was captured live and has ended."""
        rig, name = self.rig, self.harness.name
        (hit,) = eventually(lambda: rig.said(answer, role="assistant"))
        eventually(lambda: len(rig.ask("agent.list")["agents"]) == 1 and rig.daemon.settle())
        session = hit["session"]
        assert hit["harness"] == name
        assert said(rig.daemon, session, "user") == [self.question]
        recorded = "\n".join(said(rig.daemon, session))
        assert not [each for each in (RULE, "It passed after", "hook") if each in recorded]
        ran, shown, edited, *_ = done(rig.daemon, session)
        assert (ran.command, ran.failed) == ("sh check.sh", True)
        assert (shown.path, edited.path) == (str(self.claimed), str(self.also_claimed))

        imported = rig.daemon.json("import")
        assert (imported["entries"], imported["problems"]) == (0, [])
        checks = json.loads(rig.daemon.recall("doctor", "--json").stdout)["checks"]
        states = {each["check"]: each["state"] for each in checks if name in each["check"]}
        assert states == {name: "ok", f"{name} capture": "ok"}
        return session

    def look_from_shell(self):
        """A step that asks for what no remote model may see, and sets the session's retention."""
        self.rig.ask("memory.add", content=_PRIVATE, classification="local-only", scope="project")
        return self.harness.shell("recall search vault; recall retain on")

    def check_shell(self, request, session):
        assert (_PRIVATE in request, "Nothing found" in request) == (False, True)
        assert self.rig.daemon("retention.get", session=session)["decided_by"] == "session"

    def check_removal(self):
        self.rig.daemon.recall("setup", self.harness.name, "--yes", "--remove")
        assert self._wired
        assert not self._wired & self._files()

    def _work_in_pi(self):
        """It mends a failure, and is killed in the middle of its next task."""
        rig, pi, hang = self.rig, self.rig.pi, Hang()
        (rig.project / "check.sh").write_text(_CHECK)
        (rig.project / "seed.sh").write_text("touch ready")
        commands = ("sh check.sh", "sh seed.sh", "sh check.sh")
        pi.run("Get the check to pass.", *map(pi.shell, commands))
        (rig.project / "ready").unlink()
        run = pi.start(_UNFINISHED, pi.write("tariff.py", "NIGHT = 0\n"), hang).reach(hang)
        eventually(lambda: rig.said("tariff.py", role="tool"))
        run.kill()
        eventually(lambda: not rig.ask("agent.list")["agents"] and rig.daemon.settle())

    def _files(self):
        return {path for path in self.harness.folder.rglob("*") if path.is_file()}
