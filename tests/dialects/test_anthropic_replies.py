"""Synthetic Messages replies, for what the recordings lack."""

import pytest

from guarita.wire.tokens import Tokens
from tests.dialects.harness import CLAUDE, read, stream, write

USER = {"role": "user", "content": "Hi"}


def thinking(number):
    return {"type": "thinking", "thinking": "", "signature": f"s{number}"}


def text(words):
    return {"type": "text", "text": words}


def call(number):
    return {"type": "tool_use", "id": f"call{number}", "name": "f", "input": {"n": number}}


def turn(*blocks):
    return read(CLAUDE, {"content": blocks, "stop_reason": "end_turn"}).message()


def replayed(message):
    return write(CLAUDE, [USER, message])["messages"][1]["content"]


@pytest.mark.parametrize(
    "blocks",
    [
        [thinking(0), {"type": "redacted_thinking", "data": "d"}, text("Olá"), call(0), call(1)],
        [thinking(0), text("Ação "), thinking(1), text("two"), call(0), thinking(2), call(1)],
        [text("First"), thinking(0), call(0)],
    ],
)
def test_thinking_goes_back_where_it_stood(blocks):
    assert replayed(turn(*blocks)) == blocks


def test_thinking_with_no_position_goes_first():
    message = turn(thinking(0), text("Hi"), call(0), thinking(1), call(1))
    for detail in message.reasoning_details:
        detail.position = None
    assert replayed(message) == [thinking(0), thinking(1), text("Hi"), call(0), call(1)]


def test_thinking_keeps_its_place_among_calls_when_the_text_is_dropped():
    message = turn(thinking(0), text("Hi"), call(0), thinking(1), call(1))
    message.content = None
    assert replayed(message) == [thinking(0), call(0), thinking(1), call(1)]


def test_turn_has_no_blank_text_and_does_not_end_in_thinking():
    message = turn(text("\n"), thinking(0), text("Hi"), thinking(1), text("\n"), call(0), thinking(2))
    assert replayed(message) == [thinking(0), text("\nHi\n"), thinking(1), call(0)]


@pytest.mark.parametrize(
    ("reason", "finish"),
    [
        *[(reason, "stop") for reason in ("end_turn", "stop_sequence", "tool_use")],
        *[(reason, "length") for reason in ("max_tokens", "model_context_window_exceeded", "pause_turn")],
        ("refusal", "content_filter"),
    ],
)
def test_finish_reasons(reason, finish):
    assert read(CLAUDE, {"content": [], "stop_reason": reason}).finish == finish


def test_failed_enforcement_is_an_invalid_call_that_is_still_billed():
    body = {"content": [call(0)], "stop_reason": "schema_enforcement_failed", "usage": {"input_tokens": 7}}
    outcome = read(CLAUDE, body)
    assert (outcome.failure.kind, outcome.tokens) == ("invalid_tool_call", Tokens(7))


def test_counts_are_overwritten_and_survive_a_cut():
    usage = {"input_tokens": 1, "output_tokens": 1, "cache_read_input_tokens": 10, "cache_creation_input_tokens": 100}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": 40}
    start = {"type": "message_start", "message": {"usage": usage}}
    final = {"output_tokens": 9, "output_tokens_details": {"thinking_tokens": 5}}
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": final}
    assert stream(CLAUDE, start).tokens == Tokens(111, 1, 10, 100, 40)
    assert stream(CLAUDE, start, end).tokens == Tokens(111, 9, 10, 100, 40, 5)


def test_numbers_survive():
    body = (
        b'{"content":[{"type":"tool_use","name":"f","input":{"n": 0.10000000000000000001}}],"stop_reason":"tool_use"}'
    )
    assert read(CLAUDE, body).calls == [["", "f", '{"n":0.10000000000000000001}']]


def test_a_signature_delta_replaces_the_signature():
    outcome = stream(
        CLAUDE,
        {"type": "content_block_start", "content_block": thinking(1)},
        {"type": "content_block_delta", "delta": {"signature": "s2"}},
        {"type": "content_block_stop"},
    )
    assert [detail.signature for detail in outcome.details] == ["s2"]
