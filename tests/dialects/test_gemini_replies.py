"""Synthetic generateContent replies, for what the recordings lack."""

import base64

import pytest

from guarita.wire.tokens import Tokens
from tests.dialects.harness import GEMINI, feed, read, sse, stream, write

PLACEHOLDER = base64.b64encode(b"skip_thought_signature_validator").decode()


def chunk(*parts, finish=None):
    return {"candidates": [{"content": {"parts": parts}, "finishReason": finish}]}


def call(signature=None, **fields):
    return {"functionCall": fields, "thoughtSignature": signature}


def signatures(message):
    parts = write(GEMINI, [{"role": "user", "content": "Hi"}, message])["contents"][1]["parts"]
    return [part.get("thoughtSignature") for part in parts]


def test_signatures_go_back_on_their_parts():
    parts = [{"text": "Hi"}, call("a", name="f"), call(name="f"), call("b", name="f")]
    message = stream(GEMINI, chunk(*parts), chunk({"text": "", "thoughtSignature": "t"}, finish="STOP")).message()
    assert signatures(message) == ["t", "a", None, "b"]


def test_signature_with_no_position_goes_by_id_or_else_on_the_first_call():
    message = read(GEMINI, chunk(call("a", name="f"), call("b", name="f", id="call1"), finish="STOP")).message()
    for detail in message.reasoning_details:
        detail.position = None
    assert signatures(message) == ["a", "b"]


def test_first_call_gets_the_placeholder_when_the_signature_is_lost():
    message = read(GEMINI, chunk({"text": "Hi"}, call(name="f"), call(name="g"), finish="STOP")).message()
    assert signatures(message) == [None, PLACEHOLDER, None]


@pytest.mark.parametrize(
    ("reason", "finish"), [("MAX_TOKENS", "length"), ("SAFETY", "content_filter"), ("RECITATION", "content_filter")]
)
def test_finish_reasons(reason, finish):
    assert read(GEMINI, {"candidates": [{"finishReason": reason}]}).finish == finish


@pytest.mark.parametrize(
    ("reason", "code", "kind"),
    [
        ("MALFORMED_FUNCTION_CALL", "MALFORMED_FUNCTION_CALL", "invalid_tool_call"),
        ("UNEXPECTED_TOOL_CALL", "UNEXPECTED_TOOL_CALL", "invalid_tool_call"),
        ("MISSING_THOUGHT_SIGNATURE", "stale_reasoning", None),
        ("OTHER", "OTHER", None),
    ],
)
def test_failure_under_200_is_still_billed(reason, code, kind):
    usage = {"promptTokenCount": 5, "toolUsePromptTokenCount": 2, "thoughtsTokenCount": 3}
    outcome = read(GEMINI, chunk(finish=reason) | {"usageMetadata": usage})
    assert (outcome.failure.code, outcome.failure.kind, outcome.tokens) == (code, kind, Tokens(7, 3, reasoning=3))


def test_blocked_prompt():
    assert read(GEMINI, {"promptFeedback": {"blockReason": "SAFETY"}}).failure.kind == "content_policy_violation"


def partial(*pieces):
    return [call(name="f", willContinue=True), *(call(partialArgs=[piece], willContinue=True) for piece in pieces)]


def test_partial_arguments_are_assembled():
    parts = partial(
        {"jsonPath": "$.a[0].b", "stringValue": "x"},
        {"jsonPath": "$.a[0].b", "stringValue": "y"},
        {"jsonPath": "$.a[1]", "numberValue": 0},
        {"jsonPath": "$['c.d']", "boolValue": False},
        {"jsonPath": "$.e", "nullValue": None},
    )
    outcome = stream(GEMINI, *map(chunk, parts), chunk(call(), finish="STOP"))
    assert outcome.calls == [["", "f", '{"a":[{"b":"xy"},0],"c.d":false,"e":null}']]
    assert stream(GEMINI, *map(chunk, parts), chunk(finish="STOP")).failure.kind == "invalid_tool_call"


@pytest.mark.parametrize("path", ["a", "$", "$[0]", "$.a[999999999]"])
def test_partial_argument_with_a_bad_path_fails(path):
    assert stream(GEMINI, chunk(*partial({"jsonPath": path, "boolValue": True}), call(), finish="STOP")).failure


def test_a_bare_error_that_breaks_off_a_stream_keeps_its_reason():
    error = b'{\n  "error": {\n    "code": 503,\n    "message": "Overloaded."\n  }\n}\n'
    outcome = feed(GEMINI, sse(chunk({"text": "Half"})), error)
    assert (outcome.text, outcome.failure.status, outcome.failure.message) == ("Half", 503, "Overloaded.")


def test_a_suspended_account_is_not_tried_again():
    failure = read(GEMINI, chunk(finish="PUP_LIMITED_DISABLED")).failure
    assert (failure.kind, failure.retry) == ("provider_authentication", False)
