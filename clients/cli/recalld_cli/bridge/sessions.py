"""Which session a tool call comes from. MCP itself has no word for it."""

import os
import uuid
from typing import Any

import recalld_harnesses as harnesses
from recalld_client import Client
from recalld_protocol import agents, processes, sessions
from recalld_protocol.errors import RecallError


class Sessions:
    def __init__(self, client: Client, cwd: str, overrides: dict[str, str] | None) -> None:
        self._client = client
        self._cwd = cwd
        self._overrides = overrides
        self._own = f"mcp-{uuid.uuid4()}"
        self._own_is_open = False

    def of_call(self, meta: dict[str, Any], *, read_only: bool) -> str | None:
        """The session, held by this connection if nothing else holds it.

        A host that only reads gets no session of the bridge's own, and so leaves none behind.
        """
        live = self._client.call(agents.List()).agents
        session, harness = self._identify(meta, live)
        if session == self._own and read_only and not self._own_is_open:
            return None
        if all(agent.session != session for agent in live):
            if self._may_be_replaced(harness, live):
                if read_only:
                    return None
                raise RecallError(
                    "privacy",
                    "It cannot be told which session this call is from, so nothing was changed.",
                    "The user can restart the agent, or run `recall who` and then"
                    " `recall retain off --session ID` to stop recording.",
                )
            self._client.call(
                sessions.Open(
                    session=session, harness=harness, cwd=self._cwd, overrides=self._overrides
                )
            )
            self._own_is_open |= session == self._own
        return session

    def _may_be_replaced(self, harness: str, live: list[agents.Agent]) -> bool:
        """Whether the environment's session may have been cleared, unseen, for a live one."""
        return (
            any(agent.harness == harness and agent.cwd == self._cwd for agent in live)
            and harness in harnesses.NAMES
            and not (known := harnesses.named(harness)).mcp_session_field
            and not processes.nearest(os.getpid(), known.program)
        )

    def _identify(self, meta: dict[str, Any], live: list[agents.Agent]) -> tuple[str, str]:
        for each in harnesses.every():
            named = each.mcp_session_field and meta.get(each.mcp_session_field)
            if named and isinstance(named, str):
                return named, each.name
        # Hooks know better than the environment, which keeps the old id after a /clear.
        for agent in live:
            if agent.own:
                return agent.session, agent.harness
        for variable, harness in harnesses.session_variables().items():
            if session := os.environ.get(variable):
                return session, harness
        return self._own, "mcp"
