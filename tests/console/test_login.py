import pytest
from sqlalchemy import select, update

from guarita.accounts import list_keys, replace_admin_token
from guarita.console import login
from guarita.console.visit import COOKIE
from guarita.store.console_tables import sessions
from guarita.store.tables import admin_tokens
from tests.console.site import opened

PAGES = ["/activity", "/activity/x", "/models", "/models/x", "/playground", "/keys", "/keys/x", "/runs", "/runs/x"]
POSTS = [
    *("/logout", "/keys", "/keys/tests", "/keys/tests/revoke", "/runs/effects/x"),
    *("/playground/key", "/playground/check", "/playground/completions"),
]


def is_in(site, cookie):
    with site.stranger(cookie=f"{COOKIE}={cookie}") as client:
        return client.get("/keys").status_code == 200


def test_nothing_opens_without_a_session(site):
    before = list_keys(site.db)
    with site.stranger(authorization=f"Bearer {site.gateway.key}") as client:
        for reply in [*map(client.get, PAGES), *(client.post(path, data={"name": "x"}) for path in POSTS)]:
            assert reply.status_code == 303 and reply.headers["location"].startswith("/console/login")
        assert client.post("/playground/completions", headers={"x-form-token": ""}).status_code == 401
        assert "an API key" in client.post("/login", data={"token": site.gateway.key}).text
        assert not client.cookies
    assert list_keys(site.db) == before


def test_sessions_are_shared_by_servers_and_end_on_all_of_them(database_url, tmp_path):
    with opened(tmp_path, database_url) as other, opened(tmp_path, database_url) as site:
        assert str(site.db) == str(other.db) and site.db.is_sqlite == database_url.startswith("sqlite")
        with site.logged_in() as first, site.logged_in() as second:
            leaving, staying = first.cookies[COOKIE], second.cookies[COOKIE]
            assert is_in(other, leaving)
            site.run("1", breaks=True)
            assert first.post("/playground/key", data=first.form).status_code == 303
            for path in ["/activity", "/activity?before=9&failed=1", "/playground", "/runs", "/models/acme/plain"]:
                assert first.get(path).status_code == 200
            for path in ["/activity/%00", "/activity?key=%00", "/keys/%00", "/runs/%00", "/runs/effects/%00"]:
                assert first.get(path).status_code in (400, 404)
            first.post("/logout", data=first.form)
        assert not is_in(other, leaving) and is_in(other, staying)
        replace_admin_token(site.db)
        assert not is_in(site, staying) and not is_in(other, staying)


def test_a_session_expires(site, client):
    with site.db.transaction() as conn:
        conn.execute(update(sessions).values(expires=1))
    assert not is_in(site, client.cookies[COOKIE])


def test_nothing_in_the_database_logs_in(site, client):
    with site.db.snapshot() as conn:
        stored = {*conn.scalars(select(sessions.c.hash)), *conn.scalars(select(admin_tokens.c.hash))}
    for value in [*stored, client.form["form_token"]]:
        assert not is_in(site, value)
    with site.stranger() as stranger:
        assert stranger.post("/login", data={"token": stored.pop()}).status_code == 401


@pytest.mark.parametrize(
    ("headers", "secure"),
    [
        ({}, False),
        ({"x-forwarded-proto": "https"}, True),
        ({"origin": "https://gateway.example", "sec-fetch-site": "same-origin"}, True),
        ({"origin": "http://gateway.example", "x-forwarded-host": "gateway.example"}, False),
    ],
)
def test_the_cookie_is_protected(site, headers, secure):
    with site.stranger(**headers) as client:
        cookie = client.post("/login", data={"token": f" {site.admin}\n"}).headers["set-cookie"].lower()
    assert {"httponly", "samesite=lax", "path=/console"} <= set(cookie.split("; "))
    assert ("secure" in cookie) == secure


@pytest.mark.parametrize(
    "headers",
    [
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"origin": "http://a.example"},
        {"origin": "null"},
    ],
)
def test_a_post_from_another_site_does_nothing(site, client, headers):
    before = list_keys(site.db)
    for path in [*POSTS, "/login"]:
        assert (
            client.post(path, data=client.form | {"name": "x", "token": site.admin}, headers=headers).status_code == 403
        )
    assert list_keys(site.db) == before


def test_a_post_needs_its_own_sessions_form_token(site, client):
    before = list_keys(site.db)
    with site.logged_in() as other:
        for form in ({}, {"form_token": "é"}, other.form):
            assert {client.post(path, data=form | {"name": "x"}).status_code for path in POSTS} == {403}
    assert client.post("/playground/completions", json={}, headers={"x-form-token": "0"}).status_code == 403
    assert list_keys(site.db) == before


def test_wrong_tries_hold_up_only_their_own_address_and_not_for_long(site, monkeypatch):
    def attempt(token, forwarded):
        with site.stranger(**{"x-forwarded-for": forwarded}) as client:
            return client.post("/login", data={"token": token})

    assert [attempt("wrong", f"10.0.0.{n}, 203.0.113.9").status_code for n in range(11)] == [401] * 10 + [429]
    held = attempt(site.admin, "203.0.113.9")
    assert held.status_code == 429 and 0 < int(held.headers["retry-after"]) <= 60
    assert attempt(site.admin, "203.0.113.10").status_code == 303

    allowance, now = login.Allowance(), 0
    monkeypatch.setattr(login, "time", type("Clock", (), {"monotonic": lambda: now}))
    assert [allowance.take("a") for _ in range(12)][-3:] == [0, 60, 60]
    now = 60
    assert allowance.take("a") == 0


@pytest.mark.parametrize(
    "then", ["//a.example", "http://a.example/console/x", "/console/x/../../v1", "/console/x\r\na: b"]
)
def test_login_leads_only_to_the_console(site, then):
    with site.stranger() as client:
        assert client.post("/login", data={"token": site.admin, "next": then}).headers["location"] == "/console"


def test_bodies_are_bounded_and_bad_ones_explained(client):
    assert client.post("/login", data={"token": "x" * 20_000}).status_code == 413
    assert client.post("/keys", content=iter([b"x" * 300_000])).status_code == 413
    assert client.post("/keys", content=b"\xff").status_code == 400
    assert client.post("/keys", content=b"a=1&" * 100).status_code == 400


@pytest.mark.parametrize(
    ("path", "status"),
    [
        *(("/login", 200), ("/keys/", 200), ("/activity?range=x&by=x&key=x&model=x", 200), ("/runs?only=x", 200)),
        *(("/nowhere", 404), ("/static/x/..%2Fapp.py", 404), ("/models/gpt", 404), ("/logout", 405)),
        *(("/activity?before=1e99", 400), ("/runs?before=nan", 400), ("/keys?before=-1", 400)),
    ],
)
def test_every_answer_carries_the_policy(client, path, status):
    reply = client.get(path)
    policy = reply.headers["content-security-policy"]
    assert reply.status_code == status and reply.headers["cache-control"] == "no-store"
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
