"""Synthetic errors, in the shapes that providers use."""

import json
import time
from email.utils import formatdate

import pytest

from guarita.dialects.failures import read_error
from tests.dialects.harness import ALL, CLAUDE, RESPONSES, feed, read, stream


def error(status, message, headers=None, **fields):
    return read_error(status, headers or {}, json.dumps({"error": {"message": message, **fields}}).encode())


@pytest.mark.parametrize(
    ("status", "message", "fields", "kind"),
    [
        (400, "Too long.", {"code": "context_length_exceeded"}, "context_length_exceeded"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", {}, "context_length_exceeded"),
        (400, "The input token count (9) exceeds the maximum number allowed (8).", {}, "context_length_exceeded"),
        (400, "the request exceeds the available context size", {}, "context_length_exceeded"),
        (400, "Inappropriate content.", {"code": "data_inspection_failed"}, "content_policy_violation"),
        (403, "Flagged.", {"metadata": {"error_type": "content_policy_violation"}}, "content_policy_violation"),
        (400, "No.", {"details": [{"reason": "API_KEY_INVALID"}]}, "provider_authentication"),
        (400, "Failed to call a function.", {"code": "tool_use_failed"}, "invalid_tool_call"),
        (429, "You exceeded your current quota, please check your plan and billing details.", {"code": 429}, None),
        (400, "max_tokens: must be positive", {}, None),
    ],
)
def test_kind_is_set_where_the_status_misleads(status, message, fields, kind):
    failure = error(status, message, **fields)
    assert (failure.status, failure.message, failure.kind, failure.retry) == (status, message, kind, None)


@pytest.mark.parametrize(
    ("status", "message", "code"),
    [(429, "Quota.", "insufficient_quota"), (400, "Your credit balance is too low.", None), (402, "Pay.", None)],
)
def test_unpaid_bill_is_the_operators_fault_and_is_not_retried(status, message, code):
    failure = error(status, message, {"x-should-retry": "true"}, code=code)
    assert (failure.kind, failure.retry) == ("provider_authentication", False)


@pytest.mark.parametrize(
    "message",
    [
        "messages.1.content.0: The `thinking` block is bound to a different conversation.",
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "Invalid `data` in `redacted_thinking` block",
        "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
        "Corrupted thought signature.",
        "The encrypted content for item rs_1 could not be verified.",
        "Item 'fc_1' of type 'function_call' was provided without its required 'reasoning' item: 'rs_1'.",
    ],
)
def test_refused_reasoning_state_is_marked(message):
    assert error(400, message, type="invalid_request_error").code == "stale_reasoning"


@pytest.mark.parametrize(
    ("headers", "wait", "retry"),
    [
        ({"Retry-After": "7"}, 7, None),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25, None),
        ({"retry-after": "0", "x-should-retry": "false"}, 0, False),
        ({"retry-after": "Thu, 01 Jan 1970 00:00:00 GMT"}, 0, None),
        *[({"retry-after": value}, None, None) for value in ("soon", "nan", "inf", "-3", "")],
    ],
)
def test_retry_hints(headers, wait, retry):
    failure = error(429, "Slow down.", headers)
    assert (failure.retry_after, failure.retry) == (wait, retry)


def test_retry_date():
    assert 50 < error(503, "Later.", {"retry-after": formatdate(time.time() + 60, usegmt=True)}).retry_after <= 60


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"object":"error","message":{"detail":[{"type":"extra_forbidden"}]}}', "extra_forbidden"),
        (b'{"code":"bad","error":"No such model."}', "No such model."),
        (b'[{"error":{"message":"In a list."}}]', "In a list."),
        (b'{"detail":"Not Found"}', "Not Found"),
        (b"<html>\n Bad  gateway \xff</html>" + b"x" * 10**5, "Bad gateway"),
        (b"", "no reason"),
    ],
    ids=range(6),
)
def test_reason_is_found_in_any_shape(body, message):
    failure = read_error(500, {}, body)
    assert message in failure.message
    assert len(failure.message) <= 2000


@pytest.mark.parametrize("dialect", ALL)
@pytest.mark.parametrize("body", [b"", b"<html>", b"{}", b"[]", b"null", b'{"x":' * 10**5], ids=range(6))
def test_body_that_is_no_reply_is_a_failure(dialect, body):
    assert read(ALL[dialect], body).failure.status == 502
    assert feed(ALL[dialect], body).failure.status == 502
    assert feed(ALL[dialect], b"data: " + body + b"\n\n").failure.status == 502


@pytest.mark.parametrize("dialect", ALL)
def test_error_under_200(dialect):
    body = {"error": {"code": 429, "message": "Busy."}}
    place = ALL[dialect]
    for outcome in (read(place, body), stream(place, body), feed(place, json.dumps(body, indent=2).encode())):
        assert (outcome.failure.status, outcome.failure.message) == (429, "Busy.")


@pytest.mark.parametrize(
    ("place", "event", "status"),
    [
        (CLAUDE, {"type": "error", "error": {"type": "overloaded_error", "message": "No."}}, 529),
        (RESPONSES, {"type": "error", "code": "rate_limit_exceeded", "message": "No."}, 429),
        (RESPONSES, {"type": "error", "error": {"code": "context_length_exceeded", "message": "No."}}, 400),
        (RESPONSES, {"type": "response.failed", "response": {"error": {"code": "odd", "message": "No."}}}, 502),
    ],
)
def test_error_event_gets_the_status_it_would_have_had(place, event, status):
    failure = stream(place, event).failure
    assert (failure.status, failure.message) == (status, "No.")
