import json
from pathlib import Path

import jsonschema_rs
import pytest

from guarita.accounts import Accounts
from guarita.api import account_routes, model_routes
from guarita.api.openapi import document
from guarita.router.router import Router
from guarita.testing import Call, Turn, faults
from tests.support.gateway import SIX, function
from tests.support.processes import MODEL, question

DESCRIPTION = json.loads(document())
COMPLETIONS = "/v1/chat/completions"


def validate(schema, value):
    jsonschema_rs.validator_for(schema | {"components": DESCRIPTION["components"]}, offline=True).validate(value)


def described(reply, path):
    """Checks a real reply against the description, and returns its body."""
    response = DESCRIPTION["paths"][path][reply.request.method.lower()]["responses"][str(reply.status_code)]
    if "$ref" in response:
        response = DESCRIPTION["components"]["responses"][str(reply.status_code)]
    kind = reply.headers["content-type"]
    texts = reply.text.split("data: ")[1:] if kind == "text/event-stream" else [reply.text]
    for value in (values := [json.loads(text) for text in texts if text != "[DONE]\n\n"]):
        validate(response["content"][kind]["schema"], value)
    return values[-1]


def test_the_copy_in_the_docs_is_the_one_served(http):
    kept = (Path(__file__).parents[2] / "docs/openapi.json").read_bytes()
    served = http.get("/openapi.json", headers={"authorization": ""}).json()
    assert served == json.loads(kept), "Run: python -m guarita.api.openapi > docs/openapi.json"


def test_every_route_is_described(gateway, database):
    accounts = Accounts(database, gateway.config)
    routes = model_routes.routes(Router(gateway.config))
    routes += account_routes.routes(accounts) + account_routes.admin_routes(accounts)
    served = {(method, f"/v1{route.path_format}") for route in routes for method in route.methods - {"HEAD"}}
    served |= {("POST", COMPLETIONS), ("GET", "/health"), ("GET", "/metrics"), ("GET", "/openapi.json")}
    assert {(method.upper(), path) for path, methods in DESCRIPTION["paths"].items() for method in methods} == served


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "step", [Turn("Let me see.", [Call("look", {"id": "7"})], "Hmm."), faults.cut("Half"), faults.http_error(429)]
)
def test_completions_and_their_records_fit_the_description(gateway, http, step, stream):
    gateway.fake.play([step])
    tools = [function("look", id={"type": "string"})]
    body = question(model=SIX["anthropic"], tools=tools, reasoning_effort="low", seed=1, stream=stream)
    validate({"$ref": "#/components/schemas/ChatRequest"}, body)
    reply = http.post(COMPLETIONS, json=body)
    assert ("error" in described(reply, COMPLETIONS)) != isinstance(step, Turn)
    assert described(http.get(f"/v1/generation?id={reply.headers['x-generation-id']}"), "/v1/generation")["data"]


def test_the_other_replies_fit_the_description(http, admin):
    for path in ("/health", "/v1/models", "/v1/models/{id}", "/v1/models/{id}/endpoints", "/v1/key"):
        assert "error" not in described(http.get(path.format(id=MODEL)), path)
    terms = {"name": "shop", "limit": 2.5, "limit_reset": "daily", "expires_at": "2099-01-01T00:00:00Z"}
    key = described(http.post("/v1/keys", json=terms, headers=admin), "/v1/keys")["data"]
    assert key in described(http.get("/v1/keys", headers=admin), "/v1/keys")["data"]
    for method in ("GET", "PATCH", "DELETE"):
        reply = http.request(method, f"/v1/keys/{key['id']}", json={}, headers=admin)
        assert described(reply, "/v1/keys/{id}")["data"]["id"] == key["id"]
