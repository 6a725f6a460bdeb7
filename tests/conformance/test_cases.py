"""Every case in protocol/conformance, through every client, against a real daemon."""

import json
import select
import socket
from contextlib import ExitStack
from functools import cache

import pytest

from tests.conformance.driver import Driver
from tests.conformance.runner import Run
from tests.support.toolchains import ROOT

CLIENTS = ("blocking", "trio", "typescript", "go")
CASES = [
    pytest.param(client, case, id=f"{client}-{case['name'].replace(' ', '_')}")
    for client in CLIENTS
    for path in sorted((ROOT / "protocol/conformance/cases").glob("*.json"))
    for case in json.loads(path.read_text())
    if not (client == "blocking" and case.get("concurrent"))
]


@pytest.fixture(scope="module")
def driver(driver_command, shared_daemon):
    with ExitStack() as running:
        yield cache(
            lambda client: running.enter_context(
                Driver(driver_command(client), shared_daemon.environment)
            )
        )


@pytest.mark.parametrize(("client", "case"), CASES)
def test_case(client, case, driver, shared_daemon):
    with Run(driver(client), shared_daemon) as run:
        for step in case["steps"]:
            run.perform(step)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_subscription_to_an_empty_store_outlasts_crashes(client, driver, daemon):
    assert daemon("status")["seq"] == 0
    with Run(driver(client), daemon) as run:
        run.perform({"subscribe": {}})
        for seq in (1, 2):
            run.perform({"server": "kill"})
            run.perform({"server": "start"})
            run.perform({"call": "memory.add", "params": {"content": f"note {seq}"}})
            run.perform({"commits": {"after": seq - 1, "through": seq}})


@pytest.mark.parametrize("client", CLIENTS)
def test_a_call_outlasts_a_daemon_that_goes_before_accepting_it(client, driver, shared_daemon):
    with Run(driver(client), shared_daemon) as run:
        run.perform({"connect": {"direct": True}})
        run.perform({"call": "status"})
        shared_daemon.stop()
        with socket.socket(socket.AF_UNIX) as leaving:
            leaving.bind(str(shared_daemon.socket))
            leaving.listen()
            run.perform({"call": "memory.add", "params": {"content": "note"}, "as": "write"})
            assert select.select([leaving], [], [], 20)[0]
        shared_daemon.start()
        run.perform({"await": "write"})
