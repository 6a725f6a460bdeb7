import re

import pytest
from playwright.sync_api import expect

from tests.support.samples import entry, record, tool_use
from tests.support.viewer import folder, press


def test_a_hit_opens_its_session_at_that_turn_by_keyboard(page, url, shared):
    before = [entry(f"step {number}", f"s{number}") for number in range(150)]
    dead_end = entry("an idea that was dropped", role="assistant")
    retry = entry("try again", parent="s149")
    quiet = tool_use("read", {"path": "a.txt"}, "nothing of note")
    found = tool_use("bash", {"command": "make"}, "linker error in gazebo.o")
    after = [entry(f"later {number}") for number in range(150)]
    record(shared, "long", *before, dead_end, retry, *quiet, *found, *after)
    page.goto(f"{url}#/live")
    expect(page.get_by_role("heading", name="Live")).to_be_visible()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("gazebo")
    expect(page.locator(".hit").first).to_contain_text("linker error")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    turn = page.locator(".turn[aria-current]")
    expect(turn.locator("mark")).to_be_in_viewport()
    expect(turn).to_be_focused()
    expect(page.get_by_text("try again")).to_be_in_viewport()
    for hidden, fold in (("nothing of note", "a.txt"), ("was dropped", "Abandoned branch")):
        expect(page.get_by_text(hidden)).to_have_count(0)
        page.get_by_text(fold).click()
        expect(page.get_by_text(hidden)).to_be_visible()
    for label, end in (("earlier", "step 25"), ("earlier", "step 0"), ("later", "later 149")):
        page.get_by_role("button", name=f"Show {label}").click()
        expect(page.locator(".turn").get_by_text(end, exact=True)).to_be_attached()
    said = page.locator(".by-user > .stored").all_inner_texts()
    assert said == [each["blocks"][0]["text"] for each in (*before, retry, *after)]
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("gazebo")


ANSWER = """## Cause

**Floats** in `src/totals.py`, see [the guide](https://example.invalid/guide).

| Case | Total |
|---|---|
| Big | 0.30 |

```python
return a < b  # <b>bold</b>
```

<img src=x onerror="document.title='ran'"> [run](javascript:alert(1))
![pixel](https://example.invalid/pixel.png)
"""


def test_an_answer_is_markdown_a_request_stays_as_typed_and_markup_is_text(page, url, shared):
    typed = "# it fails in __init__.py\n    at *frame*"
    record(shared, "marked", f"{typed}\n```\nls\n```", entry(ANSWER, role="assistant"))
    page.goto(f"{url}#/session?id=marked")
    request, answer = page.locator(".by-user"), page.locator(".by-assistant")
    expect(answer.get_by_role("heading")).to_have_text("Cause")
    expect(answer.get_by_role("cell")).to_have_text(["Big", "0.30"])
    expect(answer.locator("pre")).to_have_text("return a < b  # <b>bold</b>")
    expect(answer.locator("pre .keyword")).to_have_text("return")
    expect(answer).to_contain_text("<img src=x onerror=")
    links = answer.locator(".markup a")
    expect(links).to_have_text(["src/totals.py", "the guide", "pixel"])
    expect(links.nth(1)).to_have_attribute("rel", "noreferrer")
    assert page.locator("main :is(img, b)").count() == 0
    assert typed in request.inner_text()
    expect(request.locator("pre")).to_have_css("font-family", re.compile("monospace"))

    press(page, "As stored")
    page.reload()
    expect(answer.locator(".stored")).to_have_text(ANSWER)


def test_edits_are_diffs_and_nested_arguments_are_laid_out(page, url, shared):
    cwd = folder(shared, "till")
    change = {"file_path": f"{cwd}/a.py", "old_string": "x\nfloat", "new_string": "x\nDecimal"}
    refused = {**change, "new_string": "never applied"}
    asking = {"questions": [{"question": 'Which "mode"?\nPick one', "options": ["up", "even"]}]}
    calls = [
        *tool_use("Edit", change, "Updated."),
        *tool_use("Edit", refused, "The user said no", is_error=True),
        *tool_use("Ask", asking, "even"),
    ]
    record(shared, "edited", "Round it", *calls, entry([], role="assistant"), cwd=cwd)
    page.goto(f"{url}#/session?id=edited")
    expect(page.locator(".diff .removed")).to_have_text(["float"])
    expect(page.locator(".diff .added")).to_have_text(["Decimal"])
    expect(page.locator("summary").nth(1)).to_contain_text("failed")
    expect(page.locator(".turn").last).to_have_text("The reply broke off before it had any text.")
    page.get_by_text("Ask", exact=True).click()
    expect(page.locator(".nested .stored")).to_have_text(['Which "mode"?\nPick one', "up", "even"])
    page.locator(".diff").get_by_role("link", name="a.py").click()
    expect(page.locator(".episode")).to_contain_text("Round it")
    page.go_back()
    expect(page.locator(".nested .stored").last).to_be_visible()


def test_paging_parts_no_call_from_its_result_and_no_branch(page, url, shared):
    def steps(first, end):
        return [entry(f"step {number}", f"p{number}") for number in range(first, end)]

    # The first page would end after 130 entries, and the second after 100 more.
    one, other = (tool_use("bash", {"command": name}, f"{name} ran") for name in ("one", "other"))
    dropped = [entry(f"dropped {number}") for number in range(80)]
    said = [*steps(0, 128), one[0], other[0], one[1], other[1], *steps(132, 200), *dropped]
    record(shared, "paged", *said, entry("anew", parent="p199"))
    page.goto(f"{url}#/session?id=paged")
    page.get_by_text("other", exact=True).click()
    expect(page.get_by_text("other ran")).to_be_visible()
    for left in (149, 49):
        press(page, f"Show later ({left} entries)")
    expect(page.locator("summary")).to_have_text(
        ["bashone", "bashother", "Abandoned branch, 80 turns"]
    )
    page.get_by_text("anew").click()
    page.reload()
    expect(page.get_by_text("anew")).to_be_in_viewport()
    expect(page.get_by_text("other ran")).to_be_attached()


def test_a_live_session_grows_and_offers_only_a_parent_that_is_stored(page, url, shared):
    agent, (call, result) = shared.connect(), tool_use("bash", {"command": "make"}, "built")
    agent("session.open", session="growing", parent="elder")
    agent("session.append", session="growing", entries=[entry("Build it"), call])
    page.goto(f"{url}#/session?id=growing")
    expect(page.locator(".top")).to_contain_text("came from is not stored")
    expect(page.get_by_role("link", name="Parent")).to_have_count(0)
    page.get_by_text("make").click()
    agent("session.append", session="growing", entries=[result, entry("Now ship it")])
    expect(page.locator(".top")).to_contain_text("4 entries")
    expect(page.locator(".turn")).to_contain_text(["Build it", "built", "Now ship it"])
    agent("session.event", session="growing", event="quit")
    expect(page.get_by_role("main")).not_to_contain_text("pending")
    record(shared, "elder", "The first of its line")
    page.reload()
    page.get_by_role("link", name="Parent").click()
    expect(page.locator(".turn")).to_contain_text(["The first of its line"])


@pytest.mark.parametrize("role", ["assistant", "tool"])
def test_a_hit_in_a_long_turn_opens_at_its_passage(page, url, shared, role):
    word, lines = f"{role}heron", [f"Line {number} is about nothing much." for number in range(900)]
    lines[3] = f"The {word} is named here too."
    lines[700] = f"The **{word}** nests beside the `sluice`, because the water is calm there."
    text = "\n\n".join(lines)
    said = tool_use("read", {}, text) if role == "tool" else [entry(text, role=role)]
    record(shared, f"long {role}", *said)
    page.goto(f"{url}#/search?q={word}+nests+sluice")
    page.locator(".hit", has_text=word).filter(has_text="sluice").first.get_by_role("link").click()
    expect(page.locator(".turn mark", has_text="nests")).to_be_in_viewport()
    assert "calm" not in page.url
