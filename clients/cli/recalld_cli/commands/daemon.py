"""The daemon's state, settings and log."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from cyclopts import App, Parameter

from recalld_cli import connection, groups, options, output
from recalld_cli.options import Json, Project
from recalld_client.blocking import Client
from recalld_client.launch import Unavailable, await_socket
from recalld_protocol import admin, projects
from recalld_protocol.paths import Paths, daemon_pid

_STOP_SECONDS = 60
_POLL_SECONDS = 0.02
_SUMMARY_CHARS = 100


def status(*, json: Json = False) -> None:
    """Show the daemon's state. This does not start it, though its systemd socket would."""
    await_socket(Paths())
    with Client(autostart=False) as client:
        health = client.call(admin.Status())
    connection.warn_if_outdated(health.version)
    (output.print_json if json else _render_health)(health)


def start(*, json: Json = False) -> None:
    """Start the daemon now. Other commands do so when they need it."""
    health = connection.show(
        admin.Status(),
        json,
        lambda health: output.say(f"The daemon is running (pid {health.pid})."),
    )
    # Agents start the daemon with this command, so it does not wait.
    if health.rebuild:
        output.note("It is rebuilding its indexes. `recall status` shows how far it is.")


def stop(*, json: Json = False) -> None:
    """Stop the daemon, and wait until it has flushed and gone."""
    stopped = stop_daemon(Paths())
    if json:
        output.print_json({"stopped": stopped})
    else:
        output.say("The daemon has stopped." if stopped else "No daemon was running.")


def restart(*, json: Json = False) -> None:
    """Stop the daemon and start the installed version."""
    stop_daemon(Paths())
    if connection.call(admin.Status()).rebuild:
        # As most requests, it is answered when the rebuild has ended.
        connection.call(projects.List())
    start(json=json)


def config(*, project: Project | None = None, reload: bool = False, json: Json = False) -> None:
    """Show the settings in force, and where each comes from.

    Args:
        reload: Have the daemon read its settings again first.
    """

    def render(found: admin.Configuration) -> None:
        output.say((f"# {found.path}", "dim"))
        output.table(
            (each.key, msgspec.json.encode(each.value).decode(), each.origin)
            for each in found.settings
        )
        for warning in found.warnings:
            output.warn(warning)

    if reload:
        connection.call(admin.ReloadConfig())
    connection.show(admin.GetConfig(**options.place(project)), json, render)


def log(
    *,
    follow: Annotated[bool, Parameter(alias="-f")] = False,
    after: int | None = None,
    limit: Annotated[int, Parameter(alias="-n")] = 20,
    json: Json = False,
) -> None:
    """Show the latest events.

    Args:
        follow: Go on showing events as they happen.
        after: Show all commits that follow this sequence number.
        limit: How many of the latest commits to show.
    """
    newest = connection.call(admin.Status()).seq
    start = max(0, newest - limit) if after is None else after
    # Following must not bring back a daemon that was stopped on purpose.
    commits = Client(autostart=False).subscribe(start) if follow else _commits(start, newest)
    for commit in commits:
        (output.print_json if json else _render_commit)(commit)


def register(app: App) -> None:
    app.command(status, group=groups.MOST_USED)
    for command in (start, stop, restart, config, log):
        app.command(command, group=groups.DAEMON)


def stop_daemon(paths: Paths) -> bool:
    """The store's lock names the process, so this works for any version, and for a busy one."""
    deadline = time.monotonic() + _STOP_SECONDS
    while (pid := daemon_pid(paths)) == 0 and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if not pid:
        return False
    try:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    except PermissionError as error:
        raise Unavailable(
            f"The daemon (pid {pid}) may not be stopped from here.",
            "Use a shell outside the sandbox.",
        ) from error
    while daemon_pid(paths) == pid:
        if time.monotonic() > deadline:
            raise Unavailable(
                f"The daemon (pid {pid}) does not stop.",
                f"`kill -9 {pid}` loses nothing acknowledged.",
            )
        time.sleep(_POLL_SECONDS)
    return True


def _commits(after: int, through: int) -> Iterator[admin.Commit]:
    while after < through:
        commits = connection.call(admin.ReadLog(after=after, limit=through - after)).commits
        yield from commits
        after = commits[-1].seq


def _render_health(health: admin.Health) -> None:
    embedding = (
        f", {health.embedded:,} passages done, {health.to_embed:,} to go"
        f"{output.time_left(health.embedding_seconds)}"
        if health.semantic == "ready"
        else ""
    )
    counts = [
        ("memories", f"{health.memories:,}"),
        ("sessions", f"{health.sessions:,}"),
        ("entries", f"{health.entries:,}, {health.pending_entries:,} pending"),
        ("connections", health.connections),
        ("leases", health.leases),
        ("semantic", f"{health.semantic}{embedding}"),
        ("token counts", health.token_counts),
        ("backlog", f"{health.backlog:,}"),
        *([("bank", output.bank_backlog(health.bank))] if health.bank else ()),
    ]
    output.table(
        [
            (
                "daemon",
                f"{health.version}, pid {health.pid}, up since {output.when(health.started_at)}",
            ),
            ("store", f"{health.store}, at commit {health.seq:,}"),
            *([("rebuilding", health.rebuild.in_words())] if health.rebuild else counts),
        ]
    )
    if health.bank and health.bank.problem:
        output.warn(f"Nothing can be sent to the bank: {health.bank.problem}.")
    if health.paused:
        output.warn("Recording is paused. `recall resume` ends that.")
    for warning in health.warnings:
        output.warn(warning)


def _render_commit(commit: admin.Commit) -> None:
    for event in commit.events:
        output.say(
            (f"{commit.seq:>6}  {output.when(commit.at)}  {commit.actor}  ", "dim"),
            (event["type"], "cyan"),
            f"  {_summary(event)}",
        )
    if not commit.events:
        output.say((f"{commit.seq:>6}  {output.when(commit.at)}  {commit.actor}  no change", "dim"))


def _summary(event: dict[str, Any]) -> str:
    """An event's first few plain values, and the sizes of its lists."""
    fields = event.get("memory", event)
    shown = (
        f"{name}={len(value)}"
        if isinstance(value, list)
        else f"{name}={' '.join(str(value).split())}"
        for name, value in fields.items()
        if name != "type" and value and not isinstance(value, dict)
    )
    line = " ".join(shown)
    return line if len(line) <= _SUMMARY_CHARS else f"{line[:_SUMMARY_CHARS]}…"
