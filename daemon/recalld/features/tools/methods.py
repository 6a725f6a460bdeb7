import secrets
from types import ModuleType

import trio

from recalld.core.config import Config, Settings
from recalld.core.server.calls import Call, Router, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.text import fence
from recalld.core.text.tokens import TokenCounter
from recalld.features.agents.settings import AgentSettings
from recalld.features.callers import callers
from recalld.features.projects.methods import probe
from recalld.features.sessions import queries as sessions
from recalld.features.tools import (
    arguments,
    artifacts,
    history,
    live,
    memories,
    offers,
    quoting,
    reflect_tool,
)
from recalld.features.tools.settings import aliases_on, confirms_all, switched_on
from recalld.features.tools.use import Runner, Unconfirmed, Use
from recalld_protocol import tools
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory


def _runners_in(*modules: ModuleType) -> dict[type[tools.Tool], Runner]:
    members = (member for module in modules for member in vars(module).values())
    return {member.runs: member for member in members if hasattr(member, "runs")}


RUNNERS = _runners_in(memories, reflect_tool, history, live, artifacts)

_UNCONFIRMED = (
    "Nothing was changed: this needs the user's confirmation, which was not given."
    " Do not try another way. If they want it, they can do it with the `recall` command."
)
# The methods' own hints for these name commands, where a model has tools.
_HINTS = {
    "not_found": "recall_search and recall_sessions show ids, and recall_claim lists claims.",
    "lease_held": "Work on something else, or ask the user. The action list shows all claims.",
}


class Tools(Service):
    def __init__(self, store: Store, config: Config, router: Router, tokens: TokenCounter) -> None:
        self._store = store
        self._config = config
        self._router = router
        self._tokens = tokens
        # Confirmations are of the moment, and need not outlive the daemon.
        self._key = secrets.token_bytes(32)
        self._runners = dict(RUNNERS)

    def add_runners(self, module: ModuleType) -> None:
        self._runners |= _runners_in(module)

    @serves(tools.List)
    async def names(self, _: Call, params: tools.List) -> tools.ToolNames:
        settings, _cwd = await self._place(params)
        defined = [tools.define(each) for each in aliases_on(settings).values()]
        session = await self._store.read(lambda db: sessions.find(db, params.session or ""))
        offered, sent = offers.made(settings, session.about.harness if session else None)
        # A host that is starting must not wait for the vocabulary to load.
        tokens = await trio.to_thread.run_sync(self._tokens.count, sent) if params.count else 0
        return tools.ToolNames(switched_on(settings), defined, offered, tokens)

    @serves(tools.Call)
    async def use(self, call: Call, _: tools.Call) -> tools.ToolOutcome:
        """It works on what was sent: the methods that it invokes redact what they store."""
        try:
            return tools.ToolOutcome(text=await self._run(call, call.sent))
        except Unconfirmed as asked:
            return tools.ToolOutcome(text=_UNCONFIRMED, is_error=True, confirm=asked.confirmation)
        except Refusal as refusal:
            return tools.ToolOutcome(text=_explained(refusal), is_error=True)

    async def _run(self, call: Call, request: tools.Call) -> str:
        settings, cwd = await self._place(request)
        names, others = switched_on(settings), aliases_on(settings)
        if request.name not in (*names, *others):
            why = "The user has switched off" if request.name in tools.TOOLS else "There is no tool"
            hint = f"The tools are {', '.join(names)}." if names else "Go on without memory."
            raise Refusal("forbidden", f"{why} {request.name}.", hint)
        call.provider = call.provider or settings[AgentSettings].provider
        tool = others.get(request.name) or tools.TOOLS[request.name]
        given = arguments.read(request.name, tool, request.arguments)
        use = Use(self._router, call, request, cwd, confirms_all(settings), self._key, names)
        return await self._runners[tool](use, given)

    async def _place(self, params: tools.List | tools.Call) -> tuple[Settings, str | None]:
        folder = await probe(params.cwd)
        where = await self._store.read(
            lambda db: callers.resolve(db, self._config.settings, params.session, folder)
        )
        cwd = (where.session.about.cwd if where.session else None) or params.cwd
        launched = {name: value for name, value in (params.overrides or {}).items() if value}
        return where.settings.with_environment(launched), cwd


def _explained(refusal: Refusal) -> str:
    text = f"{refusal.message} {_HINTS.get(refusal.kind, refusal.hint)}"
    if isinstance(current := refusal.details.get("current"), Memory):
        return f"{text}\n{fence.block([quoting.memory(current, quoting.part(current.content, 0))])}"
    return text
