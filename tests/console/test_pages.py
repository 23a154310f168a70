"""Each page but the Playground, in Chromium."""

from decimal import Decimal

import openai
import pytest
from playwright.sync_api import expect

from guarita.accounts import create_key, find_key, update_key
from guarita.agent import audit
from guarita.console.formats import segment
from guarita.testing import Call, each_question, faults
from guarita.wire.money import rounded_usd, to_picos
from tests.console.site import HOSTILE, HOSTILE_MODEL, opened
from tests.support.gateway import SIX, function, user

expect.set_options(timeout=20_000)


def rows(tab, table):
    return tab.get_by_role("table", name=table, exact=True).locator("tbody tr")


def call_with(site, key, model="acme/plain"):
    return site.gateway.client.with_options(api_key=key).chat.completions.create(model=model, messages=[user("Hi")])


def test_a_newcomer_logs_in_by_keyboard_and_is_told_what_to_do(page, tmp_path):
    with opened(tmp_path) as site:
        page.goto(f"{site.url}/runs?status=")
        page.keyboard.type("wrong\n")
        expect(page.get_by_role("alert")).to_contain_text("not the admin token")
        page.get_by_label("Admin token").fill(site.admin)
        page.keyboard.press("Enter")
        expect(page.locator(".empty")).to_contain_text("guarita demo --console")
        assert page.evaluate("document.cookie") == ""
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Skip to content")).to_be_focused()
        page.get_by_role("link", name="Activity").click()
        expect(page.get_by_role("link", name="Open the Playground")).to_be_visible()
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Admin token")).to_be_visible()


def test_models_are_searched_and_filtered_and_a_snippet_copied(site, tab):
    site.gateway.fake.play([Call("f", {"n": 1}), Call("f", {"n": "x"})])
    for _ in range(2):
        site.gateway.ask(HOSTILE_MODEL, [user("Hi")], tools=[function("f", n={"type": "integer"})])
    tab.goto(f"{site.url}/models")
    tab.get_by_label("Search models").fill("ACME")
    expect(rows(tab, "Models")).to_have_count(2)
    tab.get_by_label("tools", exact=True).check()
    expect(rows(tab, "Models")).to_have_count(1)
    expect(tab.get_by_label("tools", exact=True)).to_be_focused()
    tab.get_by_role("link", name=HOSTILE_MODEL).click()
    expect(tab.locator(".stats")).to_contain_text("capabilities.tools: true")
    expect(rows(tab, "Prices").locator("[data-label=Output]")).to_have_text("$2.00")
    expect(rows(tab, "Endpoints").locator("[data-label='Valid calls']")).to_have_text("50%")
    expect(rows(tab, "Endpoints").locator("[data-label='Latency now']")).to_contain_text("s")
    tab.get_by_label("Python").check()
    tab.locator(".snippet:visible button").click()
    expect(tab.get_by_text("Copied")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()").startswith("import os")


def test_activity_adds_up_and_leads_to_a_requests_attempts(site, tab):
    key, model = create_key(site.db, "shop"), SIX["anthropic"]
    site.gateway.fake.play(["Hi."] * 51 + [faults.http_error(400), faults.http_error(429, retry_after=0.01), "Hi."])
    costs = [call_with(site, key, model).usage.cost for _ in range(51)]
    with pytest.raises(openai.BadRequestError):
        call_with(site, key, model)
    retried = site.gateway.ask(model, [user("Hi")], tools=[function("a.b")], seed=1)

    tab.goto(f"{site.url}/activity?range=1h&by=key")
    tab.get_by_label("Key", exact=True).select_option(label="shop")
    expect(rows(tab, "By key")).to_have_count(1)
    spend = rounded_usd(to_picos(sum(Decimal(str(cost)) for cost in costs)))
    for title, total in {"Spend": spend, "Requests": "52", "Errors": "1"}.items():
        expect(tab.get_by_role("img", name=f"{title} by key over the last hour: {total} overall")).to_be_visible()
    expect(rows(tab, "Latest requests")).to_have_count(50)
    tab.get_by_role("link", name="Older").click()
    expect(rows(tab, "Latest requests")).to_have_count(2)
    tab.get_by_label("Failed only").check()
    expect(rows(tab, "Latest requests")).to_contain_text(["400 invalid request"])

    tab.get_by_label("Go to a request").fill(f" {retried.id} ")
    tab.keyboard.press("Enter")
    expect(rows(tab, "Attempts")).to_contain_text(["429 rate limit", "200"])
    expect(rows(tab, "Rewrites and repairs").filter(has_text="a.b")).to_contain_text("Renamed tool")


def test_a_key_is_created_limited_and_revoked(site, tab):
    site.gateway.fake.play(each_question("Hi."))
    tab.goto(f"{site.url}/keys")
    tab.get_by_role("link", name="New key").click()
    tab.get_by_label("Name").fill("web")
    tab.get_by_label("Budget, in").fill("1,50")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("no commas")
    tab.get_by_label("Budget, in").fill("$1.50")
    tab.get_by_label("Expires").fill("2099-01-31T18:00")
    tab.get_by_role("button", name="Create key").click()
    token = tab.locator("#new-key").inner_text()
    assert call_with(site, token, SIX["openai"]).choices[0].message.content == "Hi."
    tab.wait_for_load_state()
    tab.reload()
    assert token not in tab.content()

    tab.get_by_role("link", name="web", exact=True).click()
    tab.get_by_label("Allowed models").fill("anthropic/*")
    update_key(site.db, token, rate_limit=600)  # Someone else, while the form is open.
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("status")).to_contain_text("Saved")
    key = find_key(site.db, token)
    assert (key.budget, key.rate_limit, key.expires) == (15 * 10**11, 600, 4073565600)
    with pytest.raises(openai.PermissionDeniedError):
        call_with(site, token, SIX["openai"])

    tab.get_by_text("Revoke this key").click()
    tab.get_by_role("button", name="Revoke for good").click()
    expect(tab.locator("h1")).to_contain_text("revoked")
    with pytest.raises(openai.AuthenticationError):
        call_with(site, token, SIX["anthropic"])


@pytest.mark.parametrize(
    "field",
    [
        {"name": " "},
        {"budget": "-1"},
        {"budget": "nan"},
        {"period": "daily"},
        {"period": ""},
        {"rate_limit": "0"},
        {"rate_limit": "1.5"},
        {"models": "gpt"},
        {"models": ","},
        {"expires": "soon"},
        {"expires": "0001-01-01T00:00"},
    ],
)
def test_a_bad_limit_is_explained_and_the_form_kept(client, field):
    reply = client.post("/keys", data=client.form | {"name": "kept", "models": "acme/*"} | field)
    assert reply.status_code == 400 and 'role="alert"' in reply.text
    assert 'value="kept"' in reply.text or 'value="acme/*"' in reply.text
    assert "kept" not in client.get("/keys").text


def test_a_run_reads_from_proposal_to_effect(site, tab):
    run, _ = site.run("order-1", person="bia")
    site.run("order-2", person="caio", confirm=False)
    tab.goto(f"{site.url}/runs")
    expect(rows(tab, "Waiting for confirmation").filter(has_text="caio")).to_contain_text("BRL 1,250.50")
    tab.get_by_label("Principal").fill("bia")
    expect(rows(tab, "Latest runs")).to_have_count(1)
    rows(tab, "Latest runs").get_by_role("link").click()
    steps = [
        "proposed 1 call",
        "refund",
        "Asked for",
        "Confirmed by bia",
        "effect began",
        "effect happened",
        "answered",
    ]
    expect(tab.locator(".timeline h3")).to_contain_text(steps)
    assert run.id in tab.url and "private" not in tab.content()


@pytest.mark.parametrize(
    ("choice", "state", "refunds"), [("It happened", "done", 0), ("It did not happen", "failed", 1)]
)
def test_an_unknown_effect_is_settled_with_a_reason(site, tab, choice, state, refunds):
    [unknown] = site.run(choice, breaks=True)[0].unsettled
    tab.goto(f"{site.url}/runs?only=unknown")
    rows(tab, "Unknown effects").filter(has_text=choice).get_by_role("link", name="Settle").click()
    tab.get_by_role("radio", name=choice).check()
    tab.get_by_label("How you know").fill("The bank's statement.")
    tab.get_by_label("Your name").fill("Rui")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("status")).to_contain_text("Settled")
    with site.db.snapshot() as conn:
        effect = audit.find_effect(conn, unknown.id)
    assert (effect.state, effect.settled_by, effect.reason) == (state, "Rui", "The bank's statement.")
    again, _ = site.run(choice, confirm=False)
    assert (again.pending[0].already_done is None) == bool(refunds)


def test_an_effect_is_not_settled_too_soon_or_twice_or_without_a_reason(site, client):
    [unknown] = site.run("slow", breaks=True, settle_after=600)[0].unsettled

    def settle(**fields):
        form = client.form | {"happened": "yes", "by": "Rui", "reason": "I looked."} | fields
        return client.post(f"/runs/effects/{unknown.id}", data=form)

    assert (settle(reason=" ").status_code, settle(happened="").status_code) == (400, 400)
    early = settle(happened="no")
    assert early.status_code == 409 and "still be at work" in early.text and "I looked." in early.text
    assert (settle().status_code, settle().status_code) == (303, 409)


def test_hostile_text_stays_text_and_every_page_fits_a_phone(site, tab):
    key = find_key(site.db, token := create_key(site.db, HOSTILE, models=[HOSTILE_MODEL]))
    site.gateway.fake.play(each_question("Hi."))
    asked = {"model": HOSTILE_MODEL, "messages": [user("Hi")], "tools": [function(HOSTILE[:60])]}
    request = site.gateway.client.with_options(api_key=token).chat.completions.create(**asked)
    run, _ = site.run(HOSTILE, person=HOSTILE, breaks=True)
    site.run(HOSTILE + "x" * 500, person=HOSTILE, confirm=False)
    tab.set_viewport_size({"width": 340, "height": 700})
    shown = {
        **dict.fromkeys(["keys", f"keys/{key.id}", "activity?by=key", f"activity/{request.id}"], HOSTILE),
        **dict.fromkeys(["runs", f"runs/{run.id}", f"runs/effects/{run.unsettled[0].id}"], HOSTILE),
        **dict.fromkeys(["activity", "models?q=acme", f"models/{segment(HOSTILE_MODEL)}", "playground"], HOSTILE_MODEL),
        f"models/{segment(HOSTILE[:60])}": "<img src=x id=planted",
        f"models?q={segment(HOSTILE)}": "No model matches",
    }
    for path, text in shown.items():
        tab.goto(f"{site.url}/{path}")
        assert text in tab.locator("main").text_content(), path
        assert tab.locator("#planted, main script, [style]").count() == 0, path
        assert tab.evaluate("document.documentElement.scrollWidth") <= 340, path


def test_a_models_text_cannot_reorder_what_an_operator_reads(site, client):
    run, _ = site.run("\u202e321", breaks=True)  # A browser would draw it as 123.
    for path in ("/runs", f"/runs/{run.id}", f"/runs/effects/{run.unsettled[0].id}"):
        page = client.get(path).text
        assert "\\u202e321" in page and "\u202e" not in page
