"""Noticing that a session has lost claims which its model still counts on."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from recalld_client import Client
from recalld_protocol import agents
from recalld_protocol.errors import RecallError


class Claims:
    """For one call at a time, or a release in a parallel one would look like a loss."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, list[agents.Claim]] = {}
        self._lost: dict[str, list[agents.Claim]] = {}

    @contextmanager
    def changing(self, session: str) -> Iterator[None]:
        """Encloses a call that may claim or release."""
        self._compare(session)
        self._known.pop(session, None)
        yield
        with suppress(RecallError):
            self._known[session] = self._held(session)

    def losses(self, session: str) -> str:
        """What to tell the model, once. Empty if nothing was lost."""
        with suppress(RecallError):
            self._compare(session)
        held = {_named(each) for each in self._known.get(session, ())}
        lost = [_named(each) for each in self._lost.pop(session, ())]
        names = ", ".join(each for each in lost if each not in held)
        return names and (
            f"This session lost its claim on {names}. Another agent may be working there."
            " Claim again before you go on."
        )

    def _compare(self, session: str) -> None:
        if known := self._known.get(session):
            held = self._held(session)
            self._lost.setdefault(session, []).extend(each for each in known if each not in held)
            self._known[session] = held

    def _held(self, session: str) -> list[agents.Claim]:
        live = self._client.call(agents.List()).agents
        return [claim for agent in live if agent.session == session for claim in agent.claims]


def _named(claim: agents.Claim) -> str:
    return f"the {claim.kind} {claim.subject}"
