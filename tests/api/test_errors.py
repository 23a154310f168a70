import gzip
import json
from decimal import Decimal

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guarita.accounts import create_key
from guarita.testing import faults
from guarita.wire.errors import GatewayError
from guarita.wire.parsing import parse_request
from guarita.wire.request import ChatRequest
from tests.api.sockets import answer, connect
from tests.support.gateway import function, user
from tests.support.processes import question


def refusal(client, exception, status, kind, **options):
    with pytest.raises(exception) as caught:
        client.chat.completions.create(**question(), extra_body=options)
    error = caught.value
    assert set(error.body) == {"code", "type", "message", "param", "metadata"}
    assert (error.status_code, error.body["code"], error.type) == (status, status, kind)
    return error


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("upstream", "exception", "status", "kind"),
    [
        (400, openai.BadRequestError, 400, "invalid_request"),
        (401, openai.InternalServerError, 502, "provider_authentication"),
        (429, openai.RateLimitError, 429, "rate_limit_exceeded"),
        (500, openai.InternalServerError, 502, "provider_unavailable"),
        (503, openai.InternalServerError, 503, "provider_overloaded"),
        (504, openai.InternalServerError, 504, "timeout"),
    ],
)
def test_a_providers_failure_keeps_its_reason(gateway, http, stream, upstream, exception, status, kind):
    gateway.fake.play([faults.http_error(upstream, "Its own words.")])
    error = refusal(gateway.client, exception, status, kind, stream=stream)
    assert "Its own words." in error.body["message"]
    assert error.body["metadata"]["provider_status"] == upstream
    record = http.get("/v1/generation", params={"id": error.response.headers["x-generation-id"]})
    assert record.json()["data"]["status"] == status


def test_the_sdk_does_not_repeat_what_only_the_operator_can_mend(gateway):
    gateway.fake.play([faults.http_error(401)] * 3)
    client = gateway.client.with_options(max_retries=2)
    error = refusal(client, openai.InternalServerError, 502, "provider_authentication")
    assert "operator" in error.body["message"]
    assert len(gateway.fake.requests) == 1


def test_the_gateways_own_refusals_raise_the_matching_exception(gateway, database):
    def client(**terms):
        return gateway.client.with_options(api_key=create_key(database, "refused", **terms))

    refusal(gateway.client.with_options(api_key="wrong"), openai.AuthenticationError, 401, "authentication")
    refusal(gateway.client, openai.BadRequestError, 400, "invalid_request", model="acme/smal")
    refusal(gateway.client, openai.NotFoundError, 404, "not_found", provider={"only": ["openai"]})
    refusal(client(budget=Decimal(0)), openai.APIStatusError, 402, "payment_required")
    refusal(client(models=["openai/*"]), openai.PermissionDeniedError, 403, "permission_denied")
    assert gateway.fake.requests == []
    limited = client(rate_limit=1)
    limited.chat.completions.create(**question())
    error = refusal(limited, openai.RateLimitError, 429, "rate_limit_exceeded")
    assert 0 < int(error.response.headers["retry-after"]) <= 60


def test_a_fault_inside_is_a_500_that_tells_the_caller_nothing(gateway, monkeypatch, caplog):
    def broken(*_):
        raise ValueError("private")

    monkeypatch.setattr("guarita.api.completions.parse_request", broken)
    assert "private" not in refusal(gateway.client, openai.InternalServerError, 500, "server").response.text
    assert caplog.records[-1].exc_info[0] is ValueError


@pytest.mark.parametrize(
    ("options", "place", "words"),
    [
        ({"temprature": 1}, "temprature", "Did you mean `temperature`?"),
        ({"reasoning": {"efort": "low"}}, "reasoning.efort", "Did you mean `effort`?"),
        ({"temperature": 3}, "temperature", "<= 2"),
        ({"max_tokens": "9"}, "max_tokens", "got `str`"),
        ({"messages": [user("a"), {"content": "b"}]}, "messages[1].role", "is required"),
        ({"messages": [{"role": "human"}]}, "messages[0].role", "`user`"),
        ({"messages": [user([{"type": "video_url"}])]}, "messages[0].content[0].type", "`text`, `image_url`"),
        ({"tool_choice": "any"}, "tool_choice", "`auto`, `none`, `required`"),
        ({"tool_choice": {"type": "custom"}}, "tool_choice.type", "`function`"),
    ],
)
def test_a_wrong_field_is_named_with_its_place(gateway, options, place, words):
    error = refusal(gateway.client, openai.BadRequestError, 400, "invalid_request", **options)
    assert error.param == place
    assert f"`{place}`" in error.body["message"] and words in error.body["message"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "empty"),
        (b"[]", "Expected `object`"),
        ('{\n  "user": "José",}'.encode(), "line 2, column 18: trailing comma"),
        (b'{"messages": [', "ends early"),
        (b'{"user": "\\ud83d"}', "surrogate"),
        ('{"user": "José"}'.encode("cp1252"), "not UTF-8 at line 1, column 14"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (gzip.compress(b"{}", mtime=0), "uncompressed"),
    ],
)
def test_a_body_that_is_not_json_is_told_why(http, body, words):
    error = http.post("/v1/chat/completions", content=body).json()["error"]
    assert error["code"] == 400 and words in error["message"]


def test_a_body_saved_on_windows_works(http):
    body = json.dumps(question(), indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    assert http.post("/v1/chat/completions", content=body).status_code == 200


def test_null_is_the_same_as_leaving_a_field_out(http):
    tool = function("look")
    tool["function"] |= {"description": None, "parameters": None, "strict": None}
    nulls = dict.fromkeys(ChatRequest.__struct_fields__)
    for body in (nulls | question(), question(tools=[tool])):
        assert http.post("/v1/chat/completions", json=body).json()["guarita"]["attempts"] == 1


@pytest.mark.parametrize("path", ["/", "/v1", "/v1/completions", "/chat/completions", "/v1/chat/completions/"])
def test_a_wrong_path_points_to_the_right_one(http, path):
    error = http.post(path, json=question()).json()["error"]
    assert error["code"] == 404 and "POST /v1/chat/completions" in error["message"]


@pytest.mark.parametrize(
    "sent", [b"\x16\x03\x01\x02\x00", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"CONNECT a:1 HTTP/1.1\r\n\r\n"]
)
def test_even_what_is_not_http_gets_the_one_shape(gateway, sent):
    with connect(gateway) as connection:
        connection.sendall(sent)
        assert answer(connection).json["error"]["type"] == "invalid_request"


WORDS = st.sampled_from([*ChatRequest.__struct_fields__, "role", "content", "type", "text", "` - at `$"]) | st.text()
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@given(
    st.binary() | st.dictionaries(WORDS, VALUES, max_size=2).map(lambda more: json.dumps(question() | more).encode())
)
def test_any_body_is_a_request_or_a_400(body):
    try:
        assert isinstance(parse_request(body), ChatRequest)
    except GatewayError as error:
        assert error.status == 400 and len(error.message.encode()) < 2000


def test_a_past_call_with_null_arguments_is_one_with_none():
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": None}}
    request = parse_request(json.dumps({"messages": [{"role": "assistant", "tool_calls": [call]}]}).encode())
    assert request.messages[0].tool_calls[0].function.arguments == ""
