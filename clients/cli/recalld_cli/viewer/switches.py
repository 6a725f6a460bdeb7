"""The settings that the Cost page switches. The page reads and writes no other."""

import threading
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct

from recalld_cli.own_settings import OwnSettings
from recalld_client.blocking import Client
from recalld_protocol import admin
from recalld_protocol.common import Params
from recalld_protocol.errors import Refusal

Switch = Literal[
    "agents.briefs",
    "agents.failures",
    "agents.files",
    "agents.guidance",
    "agents.peers",
    "agents.subagents",
    "auto_recall.enabled",
    "tools.enabled",
]

# Two switches at once would each save the file without the other's change.
_editing = threading.Lock()


class Switches(Struct):
    path: str
    settings: list[admin.Setting]


class List(Params[Switches]):
    method = "viewer.switches"


class Set(Params[Switches], kw_only=True):
    """Write it into the user's settings, and reply with what is in force then."""

    method = "viewer.switch"
    key: Switch
    on: bool


def listed(client: Client, _: List) -> Switches:
    return _offered(client.call(admin.GetConfig()))


def change(client: Client, params: Set) -> Switches:
    with _editing:
        found = _offered(client.call(admin.GetConfig()))
        if any(each.key == params.key and each.origin == "environment" for each in found.settings):
            message = "A variable in the daemon's environment decides this."
            raise Refusal("conflict", message, "Unset it, and run `recall restart`.")
        own = OwnSettings(Path(found.path))
        own.set(params.key, params.on)
        own.check_writable()
        own.save()
        return _offered(client.call(admin.ReloadConfig()))


def _offered(found: admin.Configuration) -> Switches:
    return Switches(found.path, [each for each in found.settings if each.key in get_args(Switch)])
