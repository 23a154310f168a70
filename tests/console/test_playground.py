"""The Playground, in Chromium."""

import json
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from guarita.accounts import find_key, revoke_key, update_key
from guarita.accounts.reports import Filter, newest_entries
from guarita.console.playground import KEY_NAME
from guarita.testing import Call, Turn, each_question, faults
from guarita.wire.money import to_picos
from tests.console.site import HOSTILE, opened
from tests.support.gateway import SIX

expect.set_options(timeout=20_000)
LOOK_UP = Call("order_status", {"order_id": "1042"})


@pytest.fixture
def play(site, tab):
    def play(script, model=SIX["openai"]):
        site.gateway.fake.play(script)
        tab.goto(f"{site.url}/playground?model={model}")
        expect(tab.get_by_label("Findings")).to_contain_text("no findings")
        return site.gateway.fake

    return play


def send(tab, text="Where is order 1042?"):
    tab.get_by_label("Message").fill(text)
    tab.keyboard.press("Enter")


def test_two_models_go_through_the_loop_side_by_side_and_are_billed(site, tab, play):
    first = Turn(HOSTILE, [LOOK_UP, Call("order_status", {"order_id": HOSTILE})], reasoning=HOSTILE)
    fake = play(each_question(first, "It shipped."), SIX["google"])
    tab.get_by_label("Compare models").check()
    tab.get_by_label("Second model", exact=True).select_option(SIX["deepseek"])
    send(tab, HOSTILE)
    expect(tab.get_by_role("button", name="Send results")).to_have_count(2)
    for lane, model in zip(tab.locator(".lane").all(), (SIX["google"], SIX["deepseek"]), strict=True):
        expect(lane.locator(".answer")).to_have_text(HOSTILE)
        expect(lane.locator(".tool-call .badge")).to_have_text(["valid", "schema mismatch"])
        lane.get_by_label("Result").first.focus()
        tab.keyboard.type("shipped\nno such order\n")
        expect(lane.locator(".receipt")).to_have_count(2)
        expect(lane).to_contain_text("It shipped.")
        said = [message.text for message in fake.requests[-1].conversation.messages[-2:]]
        assert "shipped" in said[0] and "no such order" in said[1]
        with site.db.snapshot() as conn:
            billed = newest_entries(conn, Filter(find_key(site.db, KEY_NAME).id, model))
        shown = to_picos(Decimal(lane.locator("output").inner_text().removeprefix("$")))
        assert len(billed) == 2 and shown == sum(entry.generation.cost for entry in billed) > 0
        assert not any(c.kind == "lost_reasoning" for entry in billed for c in entry.generation.changes)
    assert not fake.refusals and tab.locator("#planted").count() == 0
    tab.get_by_role("link", name="Activity").click()
    expect(tab.get_by_role("table", name="Latest requests")).to_contain_text(KEY_NAME)


def test_findings_follow_the_tools_which_are_sent_as_written(tab, play):
    fake = play(each_question("Hello."), SIX["deepseek"])
    tab.get_by_label("Tools").fill("[{")
    expect(tab.get_by_label("Findings")).to_contain_text("not valid JSON")
    send(tab)
    expect(tab.locator(".notice")).to_contain_text("The tools cannot be sent")
    assert not fake.requests

    properties = {"n": {"type": "integer", "maximum": 2**63 - 1}, HOSTILE: {"type": "string"}}
    listed = json.dumps({"tools": [{"name": "pay", "inputSchema": {"type": "object", "properties": properties}}]})
    tab.get_by_label("Tools").fill(listed := f"\ufeff{listed}")  # As pasted from a file saved on Windows.
    expect(tab.get_by_label("Findings")).to_contain_text("id=planted")
    tab.get_by_label("Instructions").fill("Be brief.")
    tab.get_by_role("button", name="Try again").click()
    expect(tab.locator(".answer").last).to_have_text("Hello.")
    assert b"9223372036854775807" in fake.requests[0].raw and tab.locator("#planted").count() == 0
    assert [message["content"] for message in fake.requests[0].body["messages"]] == [
        "Be brief.",
        "Where is order 1042?",
    ]
    tab.reload()
    expect(tab.get_by_label("Tools")).to_have_value(listed)


def test_a_reply_shows_as_it_streams_and_can_be_stopped(tab, play):
    fake = play(
        [faults.stall(Turn("One moment, please.", [LOOK_UP])), faults.error_event("Par", message="Gone"), "Hi."]
    )
    send(tab)
    expect(tab.locator(".answer")).to_contain_text("One moment")
    tab.get_by_role("button", name="Stop").click()
    assert fake.requests[0].done.wait(20) and fake.requests[0].hung_up
    tab.get_by_role("button", name="Try again").click()
    expect(tab.locator(".notice.bad")).to_be_visible()
    tab.get_by_role("button", name="Try again").click()
    expect(tab.locator(".answer").last).to_have_text("Hi.")
    assert len(fake.requests[-1].conversation.messages) == 1


def test_a_new_message_leaves_no_call_without_a_result(tab, play):
    fake = play([LOOK_UP, "Very well."], SIX["anthropic"])
    send(tab)
    expect(tab.get_by_label("Result")).to_be_focused()
    send(tab, "Never mind.")
    expect(tab.locator(".answer").last).to_have_text("Very well.")
    assert not fake.refusals
    tab.get_by_role("button", name="Start over").click()
    expect(tab.locator(".reply")).to_have_count(0)


def test_the_playgrounds_key_can_be_limited_and_revoked(tmp_path):
    with opened(tmp_path) as site, site.logged_in() as client:
        site.gateway.fake.play(each_question("Hi."))

        def ask():
            body = {"model": SIX["openai"], "messages": [{"role": "user", "content": "Hi"}]}
            headers = {"x-form-token": client.form["form_token"]}
            return client.post("/playground/completions", json=body, headers=headers).status_code

        assert ask() == 200
        update_key(site.db, KEY_NAME, name="Renamed", budget=Decimal(0), models=["openai/*"])
        assert ask() == 402
        revoke_key(site.db, "Renamed")
        assert ask() == 403 and "Make a new key" in client.get("/playground").text
        client.post("/playground/key", data=client.form)
        assert ask() == 402 and find_key(site.db, KEY_NAME).models == ("openai/*",)
        assert len(site.gateway.fake.requests) == 1
