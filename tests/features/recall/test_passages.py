"""A hit is a passage that can be read alone, under the request that it answers."""

import tiktoken

from tests.support.samples import entry, tool_use

REQUEST = "the nightly ledger export hangs, can you find out why?"
CAUSE = "It hangs because the pool has one connection, and the cursor holds it."


def agent(text):
    return entry(text, role="assistant")


def paragraph(subject):
    return f"About the {subject}: " + "all of this part was left exactly as it had been. " * 6


def investigation(*answer):
    return [
        REQUEST,
        agent("Let me look at the ledger export:"),
        *tool_use("bash", {"command": "ls jobs"}, "billing.py mail.py"),
        agent("Now let me read the export job."),
        *answer,
    ]


def test_the_conclusion_comes_with_its_request_and_ahead_of_lead_ins(either_project):
    either_project.record("s", *investigation(agent(CAUSE)), "thanks", agent("You are welcome."))
    hits = either_project.hits("why did the nightly ledger export hang?", limit=2)
    assert {hit["text"]: hit.get("request") for hit in hits} == {CAUSE: REQUEST, REQUEST: None}


def test_a_follow_up_stands_under_the_request_that_began_the_work(project):
    done = "The connection pool is now of size four."
    project.record("s", *investigation(agent(CAUSE)), "yes, do it", agent(done))
    found = project.daemon("recall", query="connection pool", cwd=project.cwd, limit=2)
    handles = {hit["text"]: hit["handle"] for hit in found["hits"]}
    assert found["text"].splitlines()[2:-1] == [
        f"[{found['hits'][0]['at'][:10]} assistant, handle {handles[CAUSE]} | asked: {REQUEST}]",
        f"> {CAUSE}",
        f"[assistant, handle {handles[done]}]",
        f"> {done}",
    ]


def test_a_request_that_may_not_be_seen_is_not_shown(project):
    asked = entry(REQUEST, at="2026-01-01T10:00:00Z")
    project.record("early", asked, entry(CAUSE, role="assistant", at="2026-01-03T10:00:00Z"))
    (hit,) = project.hits("pool cursor", after="2026-01-02T00:00:00Z")
    assert (hit["text"], hit.get("request")) == (CAUSE, None)

    marked = "rotate the gateway keys of [recalld:local-only]Orchard[/recalld:local-only] today"
    project.record("marked", marked, agent("The certificates were renewed."))
    (hit,) = project.hits("certificates renewed", limit=1)
    assert "rotate the gateway" in hit["request"] and "Orchard" not in hit["request"]


def test_a_long_answer_gives_its_passages_that_match_as_one_hit(project):
    subjects = "valve hose pump gauge boiler filter tank flange gasket nozzle".split()
    subjects += "seal drain".split()
    whole = "\n\n".join(paragraph(each).strip() for each in subjects)
    project.record("s", "go through the plant, part by part", agent(whole))

    def shown(query, **params):
        (text,) = [each for each in project.recall(query, **params) if "About the" in each]
        return text

    assert shown("gasket", max_tokens=170) == f"…{paragraph('gasket').strip()}…"
    together = shown("gasket nozzle", max_tokens=240)
    assert together.strip("…") in whole and "gasket" in together and "nozzle" in together


def test_an_error_line_is_found_in_a_tools_output(either_project):
    line = "fatal: unable to access the mirror: certificate has expired"
    either_project.record(
        "s",
        "update the mirror, and check the certificate",
        *tool_use("bash", {"command": "git fetch"}, f"Fetching origin\n{line}", is_error=True),
        agent("The mirror cannot be reached."),
    )
    assert any(line in text for text in either_project.recall(line, limit=2))


def test_a_number_of_tokens_is_filled_mostly_with_quotations(project):
    for number in range(16):
        answer = agent(f"Turbine {number} was balanced. {paragraph(f'blade {number}')}")
        project.record(f"s{number}", f"balance the rotor of unit {number} today", answer)
    found = project.daemon("recall", query="turbine", cwd=project.cwd, max_tokens=1500)
    assert len(found["hits"]) > len(project.hits("turbine")) == 10
    encode = tiktoken.get_encoding("cl100k_base_offline").encode
    assert 1400 < found["tokens"] == len(encode(found["text"])) <= 1500


def test_hits_with_little_of_the_question_are_weak(either_project):
    either_project.add("the billing service listens on port 7421")

    def labels(query):
        return either_project.hits(query)[0].get("labels")

    assert labels("which port does billing listen on?") is None
    assert labels("who repaired the coffee grinder during the annual service?") == ["weak"]


def test_what_is_appended_after_a_search_is_found_in_its_exchange(project):
    project.record("s", *investigation())
    assert CAUSE not in project.recall("nightly ledger export")
    project.record("s", agent(CAUSE))
    assert CAUSE in project.recall("nightly ledger export")


def test_a_saved_fact_comes_ahead_of_the_history_on_its_subject(either_project):
    either_project.record("s", *investigation(agent(f"The ledger export is mended. {CAUSE}")))
    id = either_project.add("Give the ledger export a pool of four, or it hangs")
    assert either_project.hits("why does the nightly ledger export hang?")[0].get("id") == id


def test_weak_matches_do_not_bring_their_neighbours(project):
    project.record("s", "yes please", agent("The annual report is sent."), "good, go on")
    assert project.recall("annual quince harvest in Portugal") == ["The annual report is sent."]
