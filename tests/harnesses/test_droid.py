"""The real Factory Droid, judged by the requests that its model receives."""

import json

import pytest

from tests.harnesses.served import RULE, Served
from tests.support.daemon import eventually
from tests.support.transcripts import done, said

pytestmark = pytest.mark.outside_ci

ANSWER = "The firmware is in place."


def test_droid_gets_all_that_it_has_a_hook_for(rig):
    served = Served(rig, "droid")
    droid = served.harness
    # No hook follows a command that fails, but one follows a failure that a pipe hides.
    run = droid.attend(
        served.question,
        droid.shell("sh check.sh 2>&1 | tail -3"),
        droid.read(served.claimed),
        droid.write(served.also_claimed, "pass\n"),
        droid.tool("recall_remember", content=served.to_save),
        droid.shell("sh check.sh"),
        served.look_from_shell(),
        ANSWER,
    )
    eventually(lambda: rig.said(ANSWER))
    run.finish()
    served.check_requests(run.requests)
    eventually(lambda: len(rig.ask("agent.list")["agents"]) == 1 and rig.daemon.settle())
    (session,) = {hit["session"] for hit in rig.said(ANSWER)}
    served.check_shell(run.requests[-1], session)
    assert said(rig.daemon, session, "user") == [served.question]
    _, shown, edited, ran, _ = done(rig.daemon, session)
    assert (shown.path, edited.path) == (str(served.claimed), str(served.also_claimed))
    assert (ran.command, ran.failed) == ("sh check.sh", True)

    (unattended,) = droid.run("Look around.").requests
    assert unattended.text.count(RULE) == 1
    assert "recalld___recall_remember" in unattended
    eventually(lambda: rig.said("Look around") and rig.daemon.settle())
    assert rig.daemon.json("import")["problems"] == []
    assert not rig.said(RULE)

    checks = rig.daemon.json("doctor")["checks"]
    assert [each["state"] for each in checks if "droid" in each["check"]] == ["ok", "ok"]
    served.check_removal()
    assert (
        json.loads((droid.folder / "settings.json").read_text())
        == droid.settings()["settings.json"]
    )
