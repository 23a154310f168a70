"""Synthetic Responses replies, for what the recordings lack."""

import json

import pytest

from tests.dialects.harness import RESPONSES, read, stream, write

REASONING = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "One"}, {"type": "summary_text", "text": "Two"}],
    "encrypted_content": "secret",
}


def said(number, text, phase):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
    return item | {"content": content, "phase": phase}


def call(number, name="f", arguments="{}"):
    item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call{number}"}
    return item | {"name": name, "arguments": arguments}


def without_id(item):
    return {key: value for key, value in item.items() if key != "id"}


def turn(*items):
    return read(RESPONSES, {"status": "completed", "output": items})


def replayed(message):
    return write(RESPONSES, [message])["input"]


def test_items_go_back_in_order_with_their_ids_and_phases():
    items = [REASONING, said(0, "Já vejo. ", "commentary"), call(0), REASONING | {"id": "rs_2"}, call(1)]
    items.append(said(1, "Done", "final_answer"))
    outcome = turn(*items)
    assert outcome.reasoning == "One\n\nTwo\n\nOne\n\nTwo"
    assert replayed(outcome.message()) == items


@pytest.mark.parametrize("lost", [slice(0, None), slice(2, 3), slice(3, 4)], ids=["all", "encrypted", "outline"])
def test_items_lose_their_ids_with_any_of_the_state(lost):
    message = turn(REASONING, call(0)).message()
    del message.reasoning_details[lost]
    assert replayed(message) == [without_id(call(0))]


def test_phase_is_kept_without_reasoning():
    message = turn(said(0, "Wait", "commentary"), call(0)).message()
    assert replayed(message) == [{"role": "assistant", "content": "Wait", "phase": "commentary"}, without_id(call(0))]


def test_reasoning_is_left_out_when_its_call_was_withheld():
    message = turn(REASONING, call(0), REASONING | {"id": "rs_2"}, call(1)).message()
    message.tool_calls.pop()
    assert replayed(message) == [REASONING, call(0)]


def test_wrapper_call_is_opened():
    arguments = '{"tool_uses":[{"recipient_name":"functions.a","parameters":{"n": 1.10}},'
    arguments += '{"recipient_name":"functions.b","parameters":{}}]}'
    item = call(0, "parallel", arguments)
    streamed = stream(
        RESPONSES,
        {"type": "response.output_item.added", "item": item | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "delta": arguments},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"output": [item]}},
    )
    assert turn(item).calls == streamed.calls == [["", "a", '{"n":1.10}'], ["", "b", "{}"]]


@pytest.mark.parametrize("arguments", [{"jobs": 2}, {"tool_uses": []}])
def test_tool_that_is_really_named_parallel_is_left_alone(arguments):
    assert turn(call(0, "parallel", json.dumps(arguments))).calls == [["call0", "parallel", json.dumps(arguments)]]


def test_providers_own_tools_are_ignored():
    assert turn({"type": "tool_search_call", "arguments": {"q": 1}}, call(0)).calls == [["call0", "f", "{}"]]


@pytest.mark.parametrize(
    ("status", "reason", "finish"),
    [
        ("incomplete", "max_output_tokens", "length"),
        ("incomplete", "reasoning_deadline_exceeded", "length"),
        ("incomplete", "content_filter", "content_filter"),
        *[(status, None, None) for status in ("failed", "cancelled", "in_progress")],
    ],
)
def test_finish_reasons(status, reason, finish):
    assert read(RESPONSES, {"status": status, "incomplete_details": {"reason": reason}}).finish == finish


@pytest.mark.parametrize(("code", "kind"), [("image_too_large", None), ("bio_policy", "content_policy_violation")])
def test_a_refusal_under_http_200_is_not_an_outage(code, kind):
    failure = read(RESPONSES, {"status": "failed", "error": {"code": code, "message": "No."}}).failure
    assert (failure.status, failure.kind) == (400, kind)
