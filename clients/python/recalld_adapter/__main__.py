"""The reference adapter, for the conformance kit to drive: python -m recalld_adapter"""

import json
import shelve
import sys
from contextlib import ExitStack
from pathlib import Path

import msgspec

from recalld_adapter import CHAT, RESPONSES, Adapter, Endpoint, Model, ProviderError, Session
from recalld_adapter.formats import Json
from recalld_protocol.adapters import CAPABILITIES, CONTRACT
from recalld_protocol.errors import Refusal


class Driver:
    def __init__(self) -> None:
        self._open = ExitStack()

    def hello(self) -> Json:
        return {"contract": CONTRACT, "capabilities": CAPABILITIES}

    def open(self, session: str, cwd: str, state: str, api: str) -> Json:
        ledger = self._open.enter_context(shelve.open(str(Path(state, "ledger"))))  # noqa: SIM115
        format = CHAT if api == "chat" else RESPONSES
        adapter = Adapter(Session(session, cwd=cwd, format=format, ledger=ledger))
        self._adapter = self._open.enter_context(adapter)
        return {}

    def complete(self, url: str, model: Json, messages: list[Json], options: Json) -> Json:
        chosen = msgspec.convert(model, Model)
        try:
            done = self._adapter.complete(Endpoint(url), chosen, messages, **options)
        except ProviderError:
            return {"error": "provider"}
        except Refusal as refusal:
            return {"error": refusal.kind}
        return {"messages": done.messages}

    def close(self) -> Json:
        self._open.close()
        return {}


def main() -> None:
    driver = Driver()
    for line in sys.stdin.buffer:
        asked = json.loads(line)
        print(json.dumps(getattr(driver, asked.pop("op"))(**asked)), flush=True)


if __name__ == "__main__":
    main()
