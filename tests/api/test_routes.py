import json
from decimal import Decimal

import openai
import pytest

from guarita.accounts import create_key
from guarita.testing import Turn
from guarita.wire.tokens import Tokens
from tests.api.sockets import answer, connect, head, request
from tests.support.processes import MODEL, question

KEYED = ["/models", f"/models/{MODEL}", f"/models/{MODEL}/endpoints", "/key", "/generation?id=x", "/keys", "/nothing"]


@pytest.mark.parametrize("prefix", ["/v1", "/api/v1"])
def test_the_sdk_works_under_either_prefix(gateway, prefix):
    client = gateway.client.with_options(base_url=gateway.url.removesuffix("/v1") + prefix)
    assert client.chat.completions.create(**question()).choices[0].message.content == "Hello."
    assert MODEL in [model.id for model in client.models.list()]
    assert client.models.retrieve(MODEL).id == MODEL


@pytest.mark.parametrize("prefix", ["/v1", "/api/v1"])
@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Basic YTpi", b"Bearer \xff"])
def test_no_route_works_without_a_good_key(gateway, http, prefix, authorization):
    headers = {"authorization": authorization}
    replies = [http.get(prefix + path, headers=headers) for path in KEYED]
    replies.append(http.post(f"{prefix}/chat/completions", json=question(), headers=headers))
    assert {(reply.status_code, reply.headers["www-authenticate"]) for reply in replies} == {(401, "Bearer")}
    assert gateway.fake.requests == []


def test_health_needs_no_key(http):
    assert http.get("/health", headers={"authorization": ""}).json() == {"status": "ok"}


def test_keys_and_the_admin_token_cannot_stand_in_for_each_other(http, admin):
    for path in ("/metrics", "/v1/keys", "/api/v1/keys", "/v1/%6beys", "/v1/keys%0A"):
        assert http.get(path).status_code == 401
    assert http.get("/v1//keys").status_code == 404
    assert http.get("/metrics", headers=admin).status_code == 200
    assert http.post("/v1/chat/completions", json=question(), headers=admin).status_code == 401


def test_a_bad_key_is_refused_before_any_body_comes(gateway):
    with connect(gateway) as connection:
        connection.sendall(head("wrong", "Content-Length: 1000"))
        assert answer(connection).status == 401


def test_only_a_good_key_is_told_to_continue(gateway):
    with connect(gateway) as connection:
        connection.sendall(head("wrong", "Content-Length: 1000", "Expect: 100-continue"))
        first = connection.recv(4096)
        assert first.startswith(b"HTTP/1.1 401") and b"connection: close" in first
    with connect(gateway) as connection:
        start, _, body = request(gateway.key, question(), "Expect: 100-continue").partition(b"\r\n\r\n")
        connection.sendall(start + b"\r\n\r\n")
        assert connection.recv(4096) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        assert answer(connection).status == 200


@pytest.mark.parametrize("size", [2, 1_000_000])
def test_an_offer_of_http2_is_declined_and_the_body_kept(gateway, size):
    offer = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAAAAIAAAAB"
    with connect(gateway) as connection:
        for _ in range(2):
            connection.sendall(request(gateway.key, question("x" * size), *offer))
            assert answer(connection).status == 200
    assert [len(each.conversation.question) for each in gateway.fake.requests] == [size, size]


def test_models_are_filtered_by_parameter(http):
    everything = http.get("/v1/models").json()["data"]
    with_tools = http.get("/v1/models?supported_parameters=tools").json()["data"]
    assert with_tools == [model for model in everything if model["capabilities"]["tools"]]
    both = http.get("/v1/models?supported_parameters=tools,seed").json()["data"]
    assert 0 < len(both) < len(with_tools)
    assert all({"tools", "seed"} <= set(model["supported_parameters"]) for model in both)


def test_pages_of_models_join_up(http):
    ids, link = [], "/api/v1/models?supported_parameters=tools&limit=40"
    while link:
        page = http.get(link).json()
        ids, link = ids + [model["id"] for model in page["data"]], page["links"]["next"]
    assert len(ids) == len(set(ids)) == page["total_count"] > 40


def test_a_key_lists_only_the_models_it_may_use(gateway, database):
    client = gateway.client.with_options(api_key=create_key(database, "narrow", models=[MODEL]))
    assert [model.id for model in client.models.list()] == [MODEL]


def test_endpoints_show_what_was_measured(gateway, http):
    def attempts():
        (endpoint,) = http.get(f"/v1/models/{MODEL}/endpoints").json()["data"]["endpoints"]
        return endpoint["measured"]["attempts"]

    before = attempts()
    gateway.client.chat.completions.create(**question())
    assert attempts() == before + 1


def test_a_request_is_billed_to_its_own_key_alone(gateway, http, database):
    gateway.fake.play([Turn("Hello.", tokens=Tokens(182, 21))])
    own = {"authorization": f"Bearer {create_key(database, 'billed', budget=Decimal(1))}"}
    reply = http.post("/v1/chat/completions", json=question(), headers=own)
    assert '"cost":0.000861' in reply.text
    path = f"/v1/generation?id={reply.headers['x-generation-id']}"
    assert http.get(path, headers=own).json()["data"]["total_cost"] == 0.000861
    assert http.get(path).status_code == 404
    key = json.loads(http.get("/v1/key", headers=own).text, parse_float=Decimal)["data"]
    assert (key["usage"], key["limit_remaining"]) == (Decimal("0.000861"), Decimal("0.999139"))


def test_an_unknown_model_is_not_found_and_gets_a_suggestion(gateway):
    with pytest.raises(openai.NotFoundError, match=MODEL):
        gateway.client.models.retrieve("acme/smal")


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("/v1/chat/completions", "POST"), ("/health", "GET, HEAD"), ("/api/v1/keys/x", "DELETE, GET, HEAD, PATCH")],
)
def test_a_wrong_method_is_told_the_right_ones(http, admin, path, allowed):
    reply = http.put(path, headers=admin if "keys" in path else {})
    assert (reply.status_code, reply.headers["allow"], reply.json()["error"]["code"]) == (405, allowed, 405)


def test_a_deleted_key_stays_readable_but_stops_working(http, admin):
    made = http.post("/v1/keys", json={"name": "brief"}, headers=admin).json()
    path = f"/v1/keys/{made['data']['id']}"
    assert http.delete(path, headers=admin).json()["deleted"]
    assert http.get(path, headers=admin).json()["data"]["status"] == "revoked"
    assert http.get("/v1/key", headers={"authorization": f"Bearer {made['key']}"}).status_code == 401
