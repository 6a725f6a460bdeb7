"""The tools as MCP has them: listing, calling, and asking the user to confirm."""

import os
import threading
from contextlib import nullcontext, suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

import recalld_harnesses as harnesses
from recalld_cli.bridge.claims import Claims
from recalld_cli.bridge.sessions import Sessions
from recalld_cli.bridge.wire import Json, Request, Server
from recalld_client import Client, rebuilding
from recalld_harnesses.shared.harness import Harness
from recalld_protocol import overrides, tools
from recalld_protocol.errors import RecallError

_ANSWER = "confirmation"
# With full access, Codex accepts a form without fields and does not show it to the user.
_FORM = {
    "type": "object",
    "properties": {"allow": {"type": "boolean", "title": "Allow this change"}},
    "required": ["allow"],
}


class _Call(Struct, rename="camel"):
    name: str
    arguments: Json | None = None
    input_responses: Json | None = None
    request_state: str | None = None


def serve() -> None:
    bridge = _Bridge()
    Server({"tools/list": bridge.list_tools, "tools/call": bridge.call_tool}).run()


class _Bridge:
    """One connection holds the sessions and their claims, and makes every change."""

    def __init__(self) -> None:
        self._client = Client()
        self._turn = threading.Lock()
        self._cwd = _folder()
        # Codex hides the launch's variables from us. An empty set would replace its hooks' own.
        is_of_launch = not any(each.hides_launch() for each in harnesses.every())
        self._overrides = (overrides.of_this_process() or None) if is_of_launch else None
        self._sessions = Sessions(self._client, self._cwd, self._overrides)
        self._claims = Claims(self._client)

    def list_tools(self, request: Request) -> Json:
        """Without a daemon, none counts as off: hosts ask once, and each call is checked anyway."""
        names = list(tools.TOOLS)

        def ask() -> None:
            with suppress(RecallError), Client() as client:
                names[:] = client.call(tools.List(cwd=self._cwd, overrides=self._overrides)).names

        (asking := threading.Thread(target=ask, daemon=True)).start()
        asking.join(_host(request).mcp_listing_seconds)
        usable = tools.usable(list(names), planned=False)
        offered = (tools.offer(tool) for name, tool in tools.TOOLS.items() if name in usable)
        return {"tools": list(map(_offered, offered))}

    def call_tool(self, request: Request) -> Json:
        call = msgspec.convert(request.params, _Call)
        answer = (call.input_responses or {}).get(_ANSWER)
        meta, host = request.meta, _host(request)
        if host.mcp_session_is_argument and (field := host.mcp_session_field):
            meta = {**meta, field: (call.arguments or {}).pop(field, None)}
        outcome = self._call(call, meta, call.request_state if _accepts(answer) else None)
        while outcome.confirm and request.shows_forms and (answer is None or _accepts(answer)):
            form = {"mode": "form", "message": outcome.confirm.question, "requestedSchema": _FORM}
            if request.stateless:
                return _input_required(form, outcome.confirm.token)
            if not _accepts(answer := request.ask("elicitation/create", form)):
                break
            outcome = self._call(call, meta, outcome.confirm.token)
        return {"content": [{"type": "text", "text": outcome.text}], "isError": outcome.is_error}

    def _call(self, asked: _Call, meta: Json, confirmation: str | None) -> tools.ToolOutcome:
        tool = tools.TOOLS.get(asked.name)
        read_only = not tool or tool.read_only
        try:
            # A change waits for a rebuild, since the model might not ask for it again.
            if read_only:
                rebuilding.give_up(rebuilding.progress(self._client.paths))
            with self._turn:
                session = self._sessions.of_call(meta, read_only=read_only)
            call = tools.Call(
                name=asked.name,
                arguments=asked.arguments or {},
                session=session,
                cwd=self._cwd,
                overrides=self._overrides,
                confirmation=confirmation,
            )
            if read_only:
                # A reflection may take a minute, and must hold up no other call.
                with Client() as client:
                    outcome = client.call(call)
            else:
                claiming = session and tool is tools.Claim
                with (
                    self._turn,
                    self._claims.changing(session or "") if claiming else nullcontext(),
                ):
                    outcome = self._client.call(call)
            # The text beside a question may never reach the model.
            with self._turn:
                losses = self._claims.losses(session) if session and not outcome.confirm else ""
            return replace(outcome, text=f"{losses}\n\n{outcome.text}") if losses else outcome
        except RecallError as error:
            text = f"Memory is unavailable for this call: {error.message} {error.hint}"
            return tools.ToolOutcome(text=text, is_error=True)


def _host(request: Request) -> Harness:
    return next((e for e in harnesses.every() if e.mcp_client == request.host), Harness())


def _folder() -> str:
    listed = (os.environ.get(each.mcp_folder_variable, "") for each in harnesses.every())
    return next(filter(os.path.isdir, (each.partition(",")[0] for each in listed)), os.getcwd())


def _offered(tool: tools.Definition) -> Json:
    # Hosts take a tool that does not say otherwise to destroy data and to reach the network.
    hints = {"readOnlyHint": tool.read_only, "destructiveHint": False, "openWorldHint": False}
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.input_schema,
        "annotations": hints,
    }


def _accepts(answer: Any) -> bool:
    match answer:
        case {"action": "accept", "content": {"allow": True}}:
            return True
    return False


def _input_required(form: Json, token: str) -> Json:
    """The host asks, then repeats the call with the answer and the token."""
    return {
        "resultType": "input_required",
        "inputRequests": {_ANSWER: {"method": "elicitation/create", "params": form}},
        "requestState": token,
    }
