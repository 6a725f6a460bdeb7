"""Which session a tool call comes from. MCP itself has no word for it."""

import os
import uuid

from recalld_cli import harnesses
from recalld_client.aio import AsyncClient
from recalld_protocol import agents, sessions


class Sessions:
    def __init__(self, client: AsyncClient, cwd: str, overrides: dict[str, str] | None) -> None:
        self._client = client
        self._cwd = cwd
        self._overrides = overrides
        self._own = f"mcp-{uuid.uuid4()}"
        self._own_is_open = False

    async def of_call(self, thread: str | None, *, read_only: bool) -> str | None:
        """The session, held by this connection if nothing else holds it.

        A host that only reads gets no session of the bridge's own, and so leaves none behind.
        """
        live = (await self._client.call(agents.List())).agents
        session, harness = self._identify(thread, live)
        if session == self._own and read_only and not self._own_is_open:
            return None
        if all(agent.session != session for agent in live):
            await self._client.call(
                sessions.Open(
                    session=session, harness=harness, cwd=self._cwd, overrides=self._overrides
                )
            )
            self._own_is_open |= session == self._own
        return session

    def _identify(self, thread: str | None, live: list[agents.Agent]) -> tuple[str, str]:
        if thread:
            return thread, "codex"
        # Hooks know better than the environment, which keeps the old id after a /clear.
        for agent in live:
            if agent.own:
                return agent.session, agent.harness
        for variable, harness in harnesses.HARNESS_OF_VARIABLE.items():
            if session := os.environ.get(variable):
                return session, harness
        return self._own, "mcp"
