"""What recalld relies on in Hindsight. `make test-hindsight` runs it on the real server too."""

import os
import uuid
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest
import trio
from msgspec.structs import replace

from recalld.core.host import outbound
from recalld.features.bank.bank_tags import Place
from recalld.features.bank.hindsight import BankDocument, Hindsight, Trouble
from recalld.features.bank.settings import BankSettings, Entity
from recalld_protocol.tags import TagGroup
from tests.support import banks, hindsight_server, hindsight_stand_in
from tests.support.banks import clone, delivered
from tests.support.samples import entry, record, texts, tool_use

SERVERS = {"stand-in": hindsight_stand_in}
if os.environ.get("RECALL_TEST_HINDSIGHT"):
    SERVERS["real"] = hindsight_server
AT = datetime(2026, 3, 4, 5, 6, 7, tzinfo=UTC)


@pytest.fixture(scope="module", params=SERVERS)
def server(request, shared, other):
    with SERVERS[request.param].running() as running:
        yield running
        shared.configure("")
        other.configure("")


@pytest.fixture
def team(server, shared, other):
    entities = 'entities = [{ text = "Ledger", type = "SERVICE" }, { text = "Acme" }]'
    banks.connect(other, server, banks.connect(shared, server, more=entities))


@asynccontextmanager
async def client(server, **changed):
    chosen = {"url": server.url, "name": f"b{uuid.uuid4().hex}", "api_key": server.key, **changed}
    settings = BankSettings(**chosen)
    async with await outbound.client(settings.api_key, local=True) as http:
        yield Hindsight(settings.address, http)


def document(text, id="one", tags=()):
    return BankDocument(
        document_id=id,
        content=text,
        timestamp=AT,
        context="test: a fact",
        tags=list(tags),
        metadata={"note": "a caveat"},
        entities=[Entity("Ledger")],
        observation_scopes=[["project:shop"]],
    )


async def finished(bank, document, id=None):
    id = id or str(uuid.uuid4())
    await bank.retain(document, id)
    operation = await bank.operation(id)
    while operation.status in ("pending", "processing"):
        await trio.sleep(0.05)
        operation = await bank.operation(id)
    assert operation.status == "completed"
    return id, operation


async def found(bank, *groups):
    return (await bank.recall("ledger", groups, "mid", 4000)).results


async def test_an_operation_runs_once_and_keeps_its_text_until_it_is_forgotten(server):
    async with client(server) as bank:
        assert await found(bank) == []
        assert (await bank.operation(str(uuid.uuid4()))).status == "not_found"
        await bank.delete("one")

        id, operation = await finished(bank, document("The ledger is in Tallinn", tags=["a"]))
        await finished(bank, document("The ledger is in Riga"), id)
        (result,) = await found(bank)
        assert (result.text, result.mentioned_at) == ("The ledger is in Tallinn", AT)
        assert (result.tags, result.metadata) == (["a"], {"note": "a caveat"})

        await bank.delete("one")
        await bank.delete("one")
        assert await found(bank) == []
        assert "Tallinn" in server.dump()
        await bank.forget_operation(id, operation)
        await bank.forget_operation(id, operation)
        assert "Tallinn" not in server.dump()
        assert (await bank.operation(id)).status == "not_found"


async def test_a_document_is_replaced_with_its_tags_even_if_its_text_stays(server):
    async with client(server) as bank:
        await finished(bank, document("The ledger closes at five", tags=["a"]))
        await finished(bank, second := document("The ledger closes at six", tags=["a"]))
        await finished(bank, replace(second, tags=["b"], metadata={"note": "another"}))
        assert [(each.text, each.tags, each.metadata) for each in await found(bank)] == [
            ("The ledger closes at six", ["b"], {"note": "another"})
        ]


async def test_tag_groups_select_a_project_across_machines(server):
    held = {
        "clone": Place("store", "o1").tags,
        "namesake": Place("shop", "o2").tags,
        "plain": Place("shop").tags,
        "elsewhere": Place("blog").tags,
        "global": Place(is_global=True).tags,
        "untagged": [],
        "mine": [*Place("shop", "o1").tags, "mine"],
    }
    async with client(server) as bank:
        for name, tags in held.items():
            await finished(bank, document(f"ledger {name}", name, tags))

        async def seen(place):
            results = await found(bank, TagGroup(negated=TagGroup(tags=["mine"])), place.reach())
            return {each.text.split()[1] for each in results}

        everywhere = {"global", "untagged"}
        assert await seen(Place("shop", "o1")) == {"clone", "plain", *everywhere}
        assert await seen(Place("shop")) == {"namesake", "plain", *everywhere}
        assert await seen(Place()) == everywhere


async def test_a_wrong_key_or_path_never_passes_for_success(server):
    for changed, status in ({"api_key": "wrong"}, 401), ({"url": f"{server.url}/api"}, 404):
        async with client(server, **changed) as bank:
            for call in (bank.check, lambda: bank.delete("one"), lambda: found(bank)):
                with pytest.raises(Trouble) as raised:
                    await call()
                assert raised.value.status == status


def test_two_stores_exchange_a_fact_and_its_corrections(team, server, shared, other, tmp_path):
    # The stores outlive a server, and a remote that they knew would bring its facts with it.
    owner = uuid.uuid4().hex
    here = clone(tmp_path / "shop", f"git@git.example:{owner}/shop.git")
    there = clone(tmp_path / "checkout", f"https://git.example/{owner}/shop")
    namesake = clone(tmp_path / "else/shop", "https://git.example/other/shop")
    asked = {"query": "How are invoice totals rounded?"}

    def elsewhere(cwd=there, **more):
        delivered(shared)
        recalled = other("recall", cwd=cwd, **asked, **more)
        assert recalled["bank"] == "answered"
        return recalled

    id = shared("memory.add", content="Invoice totals are rounded half up", cwd=here)["id"]
    recalled = elsewhere(auto=True)
    (hit,) = recalled["hits"]
    assert (hit["labels"], hit["project"], hit["id"][:5]) == (["remote"], "shop", "bank:")
    assert f"| fact {hit['id']} | project shop | remote]\n> Invoice totals are" in recalled["text"]
    assert elsewhere(namesake)["hits"] == []
    assert [hit["id"] for hit in shared("recall", cwd=here, **asked)["hits"]] == [id]

    shared("memory.edit", id=id, content="Invoice totals are rounded down")
    assert texts(elsewhere()) == ["Invoice totals are rounded down"]
    new = shared(
        "memory.add", content="Invoice totals are rounded to even", supersedes=id, cwd=here
    )
    assert texts(elsewhere()) == ["Invoice totals are rounded to even"]
    shared("memory.edit", id=new["id"], classification="internal")
    assert elsewhere()["hits"][0]["classification"] == "internal"
    shared("memory.edit", id=new["id"], classification="sensitive")
    assert elsewhere()["hits"] == []
    assert "Invoice totals" not in server.dump()


def test_a_session_arrives_as_what_was_said_in_it(team, server, shared, other, tmp_path):
    here, there = clone(tmp_path / "a/mill"), clone(tmp_path / "b/mill")
    filler = [entry(f"Step {number}. " + "Nothing of note happened. " * 30) for number in range(8)]
    cause = 'The nightly export hung because the "größe" column\nwas locked by a vacuum.'
    said = [*filler, *tool_use("bash", {"command": "ls"}, "a\x00b"), entry(cause, role="assistant")]
    session = f"odd/{uuid.uuid4()} #?"
    record(shared, session, *said, cwd=here, harness="pi")
    shared("session.update", session=session, extra_context="A drill, not production")
    delivered(shared)

    (hit,) = other("recall", query="Why did the nightly export hang?", cwd=there, auto=True)["hits"]
    assert (hit["text"], hit["role"], hit["harness"]) == (cause, "assistant", "pi")
    assert datetime.fromisoformat(hit["at"]) == datetime.fromisoformat(said[-1]["at"])
    assert hit["context"] == "A drill, not production"
    assert other("recall", query="Write a haiku about rain", cwd=there, auto=True)["hits"] == []

    shared("session.update", session=session, excluded=True)
    delivered(shared)
    assert "nightly export hung" not in server.dump()


def test_a_purge_leaves_nothing_on_the_server(team, server, shared, other, tmp_path):
    cwd = clone(tmp_path / "vault")
    filler = [f"Step {number}. " + "Nothing of note happened. " * 30 for number in range(8)]
    record(shared, str(uuid.uuid4()), "The vault opens with plover egg", *filler, cwd=cwd)
    id = shared("memory.add", content="The spare key is under the gnome", cwd=cwd)["id"]
    delivered(shared)
    assert "plover" in server.dump() and "gnome" in server.dump()
    shared("purge", text="plover egg")
    shared("purge", memory=id)
    delivered(shared)
    assert "plover" not in server.dump() and "gnome" not in server.dump()
    recalled = other("recall", query="What opens the vault?", cwd=cwd, limit=1)
    assert texts(recalled) == ["The vault opens with [erased]"]
