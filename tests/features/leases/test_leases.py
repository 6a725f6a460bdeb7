import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from recalld.features.leases import grants
from recalld.features.leases.events import Ended
from tests.support.daemon import eventually

LONG = 600_000


def holders(daemon):
    return [lease["holder"] for lease in daemon("lease.list")["leases"]]


def queue(daemon, holder, mode):
    wire = daemon.connect()
    wire.send("lease.acquire", name="f", ttl_ms=LONG, wait_ms=LONG, holder=holder, mode=mode)
    eventually(lambda: holder in daemon("lease.list")["leases"][0]["waiting"])
    return wire


def test_an_exclusive_lease_has_one_holder_and_its_token_is_its_commit(daemon):
    token = daemon("lease.acquire", name="f", ttl_ms=LONG, holder="a")["token"]
    assert token == daemon("status")["seq"]
    other = daemon.connect()
    for mode in ("exclusive", "shared"):
        assert other.refusal("lease.acquire", name="f", ttl_ms=LONG, mode=mode).data["holders"] == [
            "a"
        ]
    assert other.refusal("lease.acquire", name="f", ttl_ms=LONG, wait_ms=20).kind == "lease_held"
    assert other.refusal("lease.release", name="f", token=token + 1).kind == "stale_token"
    assert other.refusal("lease.release", name="g", token=token).kind == "stale_token"
    daemon("lease.release", name="f", token=token)
    assert daemon.refusal("lease.release", name="f", token=token).kind == "stale_token"
    assert other("lease.acquire", name="f", ttl_ms=LONG)["token"] > token


def test_waiters_are_served_in_order_and_readers_do_not_starve_a_writer(daemon):
    first = daemon.connect()
    first("lease.acquire", name="f", ttl_ms=LONG, mode="shared", holder="reader")
    gives_up = queue(daemon, "gives up", "exclusive")
    writer = queue(daemon, "writer", "exclusive")
    late = [queue(daemon, f"late {number}", "shared") for number in range(2)]
    assert (
        daemon.refusal("lease.acquire", name="f", ttl_ms=LONG, mode="shared").kind == "lease_held"
    )

    gives_up.close()
    eventually(lambda: "gives up" not in daemon("lease.list")["leases"][0]["waiting"])
    first.close()
    token = writer.result()["token"]
    assert holders(daemon) == ["writer"]
    writer("lease.release", name="f", token=token)
    assert all(wire.result()["token"] > token for wire in late)
    assert sorted(holders(daemon)) == ["late 0", "late 1"]


def test_contending_holders_never_overlap(daemon):
    inside, tokens = [], []

    def contend(wire):
        for _ in range(15):
            token = wire("lease.acquire", name="f", ttl_ms=LONG, wait_ms=LONG)["token"]
            inside.append(token)
            wire("status")
            assert inside == [token]
            tokens.append(inside.pop())
            wire("lease.release", name="f", token=token)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(contend, [daemon.connect() for _ in range(6)]))
    assert tokens == sorted(set(tokens))
    assert len(tokens) == 90


def test_an_expired_holder_is_fenced_off(daemon):
    old = daemon("lease.acquire", name="f", ttl_ms=30)["token"]
    new = daemon.connect()("lease.acquire", name="f", ttl_ms=LONG, wait_ms=LONG)["token"]
    assert daemon.refusal("lease.renew", name="f", token=old).kind == "stale_token"
    assert (
        daemon.refusal("memory.add", content="late", lease={"name": "f", "token": old}).kind
        == "stale_token"
    )
    assert daemon("memory.add", content="late", lease={"name": "f", "token": new})["created"]
    events = [event for commit in daemon("log.read")["commits"] for event in commit["events"]]
    assert {"type": "lease.ended", "name": "f", "token": old, "reason": "expired"} in events


def test_a_renewal_extends_the_lease_and_is_not_logged(daemon):
    def remaining():
        return daemon("lease.list")["leases"][0]["remaining_ms"]

    token = daemon("lease.acquire", name="f", ttl_ms=LONG)["token"]
    daemon("lease.renew", name="f", token=token, request_id="renewal")
    assert daemon("status")["seq"] == token
    daemon("lease.renew", name="f", token=token, ttl_ms=10 * LONG)
    assert remaining() > LONG


def test_a_restart_ends_bound_leases_keeps_the_others_and_tokens_rise(daemon):
    bound = daemon("lease.acquire", name="bound", ttl_ms=LONG)["token"]
    free = daemon("lease.acquire", name="free", ttl_ms=LONG, bound=False)["token"]
    daemon.kill()
    daemon.start().rebuild()
    assert daemon.refusal("lease.renew", name="bound", token=bound).kind == "stale_token"
    assert daemon.refusal("lease.acquire", name="free", ttl_ms=LONG).kind == "lease_held"
    assert daemon("lease.renew", name="free", token=free) == {"token": free}
    assert daemon("lease.acquire", name="bound", ttl_ms=LONG)["token"] > free


def test_a_crash_loop_does_not_keep_a_dead_holders_lease():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    lease = grants.HeldLease(1, "f", "exclusive", "a", False, 10_000, start, None)
    carried = replace(lease, carried_until=grants.after_restart(lease, start).until)
    assert grants.after_restart(carried, start + timedelta(seconds=9)).until == start + timedelta(
        seconds=10
    )
    assert isinstance(grants.after_restart(carried, start + timedelta(seconds=10)), Ended)


def test_lease_run_holds_the_lease_around_a_command(daemon):
    script = 'recall lease list; echo "token $RECALLD_LEASE_TOKEN $1"; exit 7'
    done = daemon.recall(
        "lease", "run", "deploy", "--", "sh", "-c", script, "sh", "--json", check=False
    )
    assert (done.returncode, "deploy  1" in done.stdout, "token 1 --json" in done.stdout) == (
        7,
        True,
        True,
    )
    assert (
        daemon.recall("lease", "run", "deploy", "--", "no-such-program", check=False).returncode
        == 127
    )

    daemon("lease.acquire", name="deploy", ttl_ms=LONG, wait_ms=LONG)
    refused = daemon.recall(
        "lease", "run", "deploy", "--wait", "0", "--", "echo", "ran", check=False
    )
    assert (refused.returncode, refused.stdout) == (4, "")


def test_lease_run_stops_the_command_when_the_lease_is_lost_or_on_a_signal(daemon):
    def running():
        command = [
            "recall",
            "lease",
            "run",
            "job",
            "--",
            "sh",
            "-c",
            "echo started; exec sleep 600",
        ]
        process = subprocess.Popen(command, env=daemon.environment, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    with running() as process:
        daemon("lease.release", name="job", token=daemon("lease.list")["leases"][0]["token"])
        assert process.wait() == 4
    with running() as process:
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
