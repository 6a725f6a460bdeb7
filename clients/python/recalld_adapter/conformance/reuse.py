"""The checks of the optional capabilities, each named after its capability."""

from recalld_adapter.conformance.checks import SYSTEM
from recalld_adapter.conformance.provider import Fault
from recalld_adapter.conformance.rig import LOCAL, REMOTE, Rig, expect
from recalld_adapter.formats import Json

_ENABLED = "[continuation]\nenabled = true\n"
_CONSENTED = f"{_ENABLED}allow_provider_storage = true\n"


def continuation(rig: Rig) -> None:
    """With consent, only what is new is sent. The model always sees the whole conversation."""
    rig.open("responses")
    messages: list[Json] = [SYSTEM]

    def continued(**options: object) -> bool:
        exchange = rig.turn(messages, f"Turn {len(messages)}.", REMOTE, **options)
        expect(
            exchange.seen == messages[:-1], "The model saw another conversation than the host's."
        )
        return bool(exchange.body.get("previous_response_id"))

    rig.configure(_ENABLED)
    expect(not continued() and not rig.provider.stored, "A response was stored without consent.")
    rig.configure(_CONSENTED)
    expect(not continued() and continued(), "With consent, it did not continue.")
    messages[0] = {**SYSTEM, "content": "You are thorough."}
    expect(not continued() and continued(), "It continued after the prefix changed.")
    expect(not continued(temperature=0), "It continued after an option changed.")
    continued()
    rig.provider.stored.clear()
    expect(not continued() and continued(), "A stale handle did not lead to a full replay.")

    faults: tuple[Fault, ...] = ("stale_after_output", "cut")
    for fault in faults:
        rig.provider.faults.append(fault)
        before = len(rig.provider.exchanges)
        rig.attempt([*messages, {"role": "user", "content": "This one fails."}])
        expect(len(rig.provider.exchanges) == before + 1, "It retried after output had started.")
        expect(not continued(), "It continued from a call that failed.")
    rig.resume()
    expect(not continued(), "A handle outlived its process.")
    rig.configure(_ENABLED)
    expect(not continued(), "It continued after consent was withdrawn.")


def kv_reuse(rig: Rig) -> None:
    """A slot's cache is asked for only while nothing that it depends on has changed."""
    rig.open()
    messages: list[Json] = [SYSTEM]

    def sent(model: Json = LOCAL, **options: object) -> Json:
        exchange = rig.turn(messages, f"Turn {len(messages)}.", model, **options)
        expect(exchange.seen == messages[:-1], "The whole prompt was not sent.")
        return exchange.body

    def replayed(**options: object) -> bool:
        return sent(LOCAL, **options).get("cache_prompt") is False

    expect("id_slot" not in sent() | sent(), "It chose a slot unasked.")
    rig.configure('[kv_reuse]\nenabled = true\nprofiles = ["llama.cpp/*", "openai/*"]')
    expect("id_slot" not in sent(REMOTE) | sent(REMOTE), "It chose a slot of a remote provider.")
    first, second = sent(), sent()
    expect(first.get("cache_prompt") is False, "It asked for a cache that it had not filled.")
    same = "id_slot" in first and first["id_slot"] == second.get("id_slot")
    expect(same and second.get("cache_prompt", True), "It did not return to its slot's cache.")
    rig.provider.pages["/slots"][first["id_slot"]]["id_task"] = 0
    expect(replayed() and not replayed(), "It trusted a slot that another task had used.")
    rig.provider.pages["/props"]["model_path"] += ".new"
    expect(replayed() and not replayed(), "It trusted a cache of another model.")
    messages[0] = {**SYSTEM, "content": "You are thorough."}
    expect(replayed() and not replayed(), "It asked for a cache of another prefix.")
    expect(replayed(lora=[{"id": 0, "scale": 1}]), "It trusted a cache made with other options.")
    sent()
    rig.resume()
    expect(replayed(), "A handle outlived its process.")


OPTIONAL = (continuation, kv_reuse)
