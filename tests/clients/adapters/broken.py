"""The reference adapter with one fault: python broken.py FAULT"""

import sys
from dataclasses import replace

from recalld_adapter import __main__ as driver
from recalld_adapter import continuation, recording, slots, transport
from recalld_adapter.session import Session

entries, planned, chat_reply = recording.entries, Session._planned, transport._chat_reply


def bare(session, model, prepared):
    prepared = planned(session, model, prepared)
    messages = [{"role": m["role"], "content": m["content"]} for m in prepared.request["messages"]]
    return replace(prepared, request={**prepared.request, "messages": messages})


def ignoring(session, model, prepared):
    return replace(planned(session, model, prepared), request=prepared.request)


def half(events):
    return chat_reply([*events, {"choices": [{"finish_reason": "stop"}]}])


ledger = {}
FAULTS = {
    "contract": (driver, "CONTRACT", 0),
    "history": (recording, "entries", lambda units, _: entries(units, {})),
    "identity": (recording, "entries", lambda units, _: entries(units, ledger)),
    "native": (Session, "_planned", bare),
    "plan": (Session, "_planned", ignoring),
    "usage": (Session, "report", lambda *_: None),
    "privacy": (Session, "_checked", lambda _session, _provider, request: request),
    "transport": (transport, "_chat_reply", half),
    "outage": (Session, "_needs_no_check", lambda *_: True),
    "shutdown": (Session, "close", lambda _: None),
    "continuation": (continuation, "_doubt", lambda handle, *_: None if handle else "no_handle"),
    "kv_reuse": (slots, "_doubt", lambda handle, *_: None if handle else "no_handle"),
}

if __name__ == "__main__":
    setattr(*FAULTS[sys.argv[1]])
    driver.main()
