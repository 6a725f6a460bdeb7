"""The MCP server. It speaks both the protocol with a handshake and the one without."""

import gc
import os
from contextlib import nullcontext, suppress
from typing import Any

import trio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from msgspec.structs import replace

import recalld_harnesses as harnesses
from recalld_cli.bridge.claims import Claims
from recalld_cli.bridge.sessions import Sessions
from recalld_client.aio import AsyncClient, open_client
from recalld_protocol import __version__, overrides, tools
from recalld_protocol.errors import RecallError

Context = ServerRequestContext[Any]

# Hosts give up on a server that is slow to list its tools.
LIST_SECONDS_MAX = 3
_ANSWER = "confirmation"
# With full access, Codex accepts a form without fields and does not show it to the user.
_FORM = {
    "type": "object",
    "properties": {"allow": {"type": "boolean", "title": "Allow this change"}},
    "required": ["allow"],
}


def serve() -> None:
    trio.run(_serve)
    # Collecting the SDK's many objects would be most of the time that exiting takes.
    gc.freeze()


async def _serve() -> None:
    async with open_client() as client, stdio_server() as (incoming, outgoing):
        bridge = _Bridge(client)
        server: Server[Any] = Server(
            tools.MCP_SERVER,
            version=__version__,
            instructions=tools.MCP_INSTRUCTIONS,
            on_list_tools=bridge.list_tools,
            on_call_tool=bridge.call_tool,
        )
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Bridge:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._cwd = os.getcwd()
        # Codex hides the launch's variables from us. An empty set would replace its hooks' own.
        is_of_launch = not any(each.hides_launch() for each in harnesses.every())
        self._overrides = (overrides.of_this_process() or None) if is_of_launch else None
        self._sessions = Sessions(client, self._cwd, self._overrides)
        self._claims = Claims(client)

    async def list_tools(self, _context: Context, _params: object) -> types.ListToolsResult:
        """Without a daemon, none counts as off: hosts ask once, and each call is checked anyway."""
        names = list(tools.TOOLS)
        with trio.move_on_after(LIST_SECONDS_MAX), suppress(RecallError):
            listing = tools.List(cwd=self._cwd, overrides=self._overrides)
            names = (await self._client.call(listing)).names
        names = tools.usable(names, planned=False)
        offered = (tools.offer(tool) for name, tool in tools.TOOLS.items() if name in names)
        return types.ListToolsResult(tools=[_offered(each) for each in offered])

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        answer = (params.input_responses or {}).get(_ANSWER)
        outcome = await self._call(params, params.request_state if _accepts(answer) else None)
        while outcome.confirm and _can_ask(context) and (answer is None or _accepts(answer)):
            question, token = outcome.confirm.question, outcome.confirm.token
            if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                return _input_required(question, token)
            try:
                answer = await context.session.elicit_form(question, _FORM, context.request_id)
            except MCPError:
                break
            if _accepts(answer):
                outcome = await self._call(params, token)
        content = types.TextContent(type="text", text=outcome.text)
        return types.CallToolResult(content=[content], is_error=outcome.is_error)

    async def _call(
        self, params: types.CallToolRequestParams, confirmation: str | None
    ) -> tools.ToolOutcome:
        tool = tools.TOOLS.get(params.name)
        try:
            session = await self._sessions.of_call(
                dict(params.meta or {}), read_only=not tool or tool.read_only
            )
            call = tools.Call(
                name=params.name,
                arguments=params.arguments or {},
                session=session,
                cwd=self._cwd,
                overrides=self._overrides,
                confirmation=confirmation,
            )
            async with (
                self._claims.changing(session) if session and tool is tools.Claim else nullcontext()
            ):
                outcome = await self._client.call(call)
            # The text beside a question may never reach the model.
            losses = await self._claims.losses(session) if session and not outcome.confirm else ""
            return replace(outcome, text=f"{losses}\n\n{outcome.text}") if losses else outcome
        except RecallError as error:
            text = f"Memory is unavailable for this call: {error.message} {error.hint}"
            return tools.ToolOutcome(text=text, is_error=True)


def _offered(tool: tools.Definition) -> types.Tool:
    # Hosts take a tool that does not say otherwise to destroy data and to reach the network.
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only, destructive_hint=False, open_world_hint=False
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input_schema,
        annotations=hints,
    )


def _can_ask(context: Context) -> bool:
    """A host that names no mode of elicitation means forms."""
    capabilities = context.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def _accepts(answer: object) -> bool:
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return False
    return (answer.content or {}).get("allow") is True


def _input_required(question: str, token: str) -> types.InputRequiredResult:
    """The host asks, then repeats the call with the answer and the token."""
    form = types.ElicitRequestFormParams(message=question, requested_schema=_FORM)
    return types.InputRequiredResult(
        input_requests={_ANSWER: types.ElicitRequest(params=form)}, request_state=token
    )
