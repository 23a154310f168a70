"""Synthetic Chat Completions replies, for what the recordings lack."""

import pytest

from guarita.wire.tokens import Tokens
from tests.dialects.harness import CHAT, endpoint, feed, read, sse, stream, write


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def fragment(index=None, id=None, name=None, arguments=None):
    return chunk(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


TWO = [["a", "f", '{"x":1}'], ["b", "g", "{}"]]


@pytest.mark.parametrize(
    ("fragments", "calls"),
    [
        pytest.param([(3, "a", "f", '{"x"'), (5, "b", "g", "{}"), (3, "", "", ":1}")], TWO, id="interleaved"),
        pytest.param([(0, "a", "f", '{"x":1}'), (0, "b", "g", "{"), (0, None, None, "}")], TWO, id="one index"),
        pytest.param([(0, "a", "f", '{"x"'), (0, "b", "g", "{}"), (0, "a", None, ":1}")], TWO, id="told by id"),
        pytest.param([(None, "a", "f", '{"x"'), (None, None, None, ":1}"), (None, "b", "g", "{}")], TWO, id="no index"),
        pytest.param([(0, "a", "f", '{"x"'), (0, "a", "f", ":1}"), (1, "b", "g", "{}")], TWO, id="labels repeated"),
        pytest.param([(0, "a", None, '{"x"'), (0, None, "f", ":1}"), (1, "b", "g", "{}")], TWO, id="late name"),
        pytest.param([(0, "a", "f", {"x": 1}), (1, "b", "g", {}), (2, "", "", "")], TWO, id="objects"),
        pytest.param([(0, "a", "f", "{}"), (1, "a", "f", "{}")], [["a", "f", "{}"]] * 2, id="one id"),
        pytest.param([(None, "null", "f", "{}")] * 2, [["", "f", "{}"]] * 2, id="whole calls with no labels"),
        pytest.param([(0, None, "f", '{"x":'), (0, None, "f", "{}}")], [["", "f", '{"x":{}}']], id="name repeated"),
    ],
)
def test_fragments_join_however_they_are_labelled(fragments, calls):
    assert stream(CHAT, *(fragment(*fields) for fields in fragments), chunk("tool_calls")).calls == calls


def test_call_that_never_gets_a_name_fails():
    assert stream(CHAT, fragment(0, "a", None, "{}"), chunk("stop")).failure.kind == "invalid_tool_call"


def test_numbers_in_object_arguments_survive():
    body = b'{"choices":[{"message":{"tool_calls":[{"function":{"name":"f","arguments":{"n": 1.10, "m": 1e400}}}]}}]}'
    assert read(CHAT, body).calls == [["", "f", '{"n":1.10,"m":1e400}']]


@pytest.mark.parametrize(
    ("reason", "finish"),
    [
        *[(reason, "stop") for reason in ("stop", "tool_calls", "eos")],
        *[(reason, "length") for reason in ("length", "model_length")],
        ("content_filter", "content_filter"),
        *[(reason, None) for reason in ("error", "aborted", "insufficient_system_resource")],
    ],
)
def test_finish_reasons(reason, finish):
    assert stream(CHAT, chunk(reason, content="x")).finish == finish
    assert read(CHAT, {"choices": [{"message": {"content": "x"}, "finish_reason": reason}]}).finish == finish


def test_later_stop_does_not_hide_the_token_limit():
    assert stream(CHAT, chunk("length"), chunk("stop")).finish == "length"


def test_done_without_a_finish_reason_is_a_cut():
    assert feed(CHAT, sse(chunk(content="Half")), b"data: [DONE]\n\n").failure.code == "cut_stream"


def test_done_after_the_closing_usage_needs_no_finish_reason():
    usage, done = {"usage": {"prompt_tokens": 5, "completion_tokens": 2}}, b"data: [DONE]\n\n"
    assert feed(CHAT, sse(chunk(content="Whole"), usage), done).finish == "stop"
    assert feed(CHAT, sse(chunk("length"), usage), done).finish == "length"
    assert feed(CHAT, sse(chunk(content="Half"), usage)).failure.code == "cut_stream"
    assert feed(CHAT, sse(chunk(content="Half") | usage), done).failure.code == "cut_stream"


def test_groqs_own_error_field_fails_the_stream():
    failure = stream(CHAT, chunk("stop", content="Half") | {"x_groq": {"error": "over_capacity"}}).failure
    assert (failure.status, failure.message) == (502, "over_capacity")


def test_logit_biases_are_written_as_integers():
    (bias,) = write(CHAT, [], settings={"logit_bias": {"7": -100.0}})["logit_bias"].values()
    assert (type(bias), bias) == (int, -100)


def test_error_on_a_choice_keeps_the_usage():
    choice = {"message": {}, "finish_reason": "error", "error": {"code": 503, "message": "Down."}}
    outcome = read(CHAT, {"choices": [choice], "usage": {"prompt_tokens": 5}})
    assert (outcome.failure.status, outcome.tokens) == (503, Tokens(5))


def test_plain_reply_to_a_request_for_a_stream_is_read():
    assert feed(CHAT, b'\n\n{"choices":[{"message":', b'{"refusal":"No."}}]}').refusal == "No."


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"prompt_cache_hit_tokens": 4}, Tokens(9, 2, cache_read=4)),
        ({"num_cached_tokens": 4}, Tokens(9, 2, cache_read=4)),
        ({"prompt_tokens_details": {"cache_creation_input_tokens": 3}}, Tokens(9, 2, cache_write=3)),
        ({"total_tokens": 20}, Tokens(9, 11)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
    ],
)
def test_usage(usage, tokens):
    usage = {"prompt_tokens": 9, "completion_tokens": 2} | usage
    assert stream(CHAT, chunk("stop"), {"choices": [], "usage": usage}).tokens == tokens
    assert stream(CHAT, chunk("stop") | {"x_groq": {"usage": usage}}).tokens == tokens


def test_details_are_joined_and_go_back_whole():
    text, encrypted = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "index": 0}
    pieces = [
        text | {"text": "", "signature": "", "format": "f"},
        text | {"text": "One "},
        text | {"text": "thought"},
        text | {"signature": "s1"},
        text | {"text": "Another", "signature": "s2"},
        encrypted | {"data": "d1"},
        encrypted | {"data": "d2"},
    ]
    outcome = stream(CHAT, *(chunk(reasoning_details=[piece]) for piece in pieces), chunk("stop", content="Hi"))
    assert outcome.reasoning == "One thoughtAnother"
    outcome.details[0].origin = "tag"
    assert write(CHAT, [outcome.message()])["messages"][0]["reasoning_details"] == [
        text | {"text": "One thought", "signature": "s1", "format": "f"},
        *pieces[4:],
    ]


def test_deepseek_gets_its_reasoning_back_or_an_empty_string():
    place = endpoint("openai-chat", "deepseek", "deepseek-flash")
    thoughts = [chunk(reasoning_content=text) for text in ("I ", "think")]
    message = stream(place, *thoughts, fragment(0, "a", "f", "{}"), chunk("tool_calls")).message()
    assert [detail.format for detail in message.reasoning_details] == [place.rules.reasoning_format]
    assert write(place, [message])["messages"][0]["reasoning_content"] == "I think"
    message.reasoning_details = None
    assert write(place, [message])["messages"][0]["reasoning_content"] == ""


def test_mistral_gets_its_thinking_back_as_content():
    place = endpoint("openai-chat", "mistral", "mistral-medium-latest")
    content = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}], "signature": "s"},
        {"type": "text", "text": "Hi"},
    ]
    outcome = stream(place, chunk("stop", content=content))
    assert (outcome.reasoning, outcome.text) == ("Hm", "Hi")
    assert write(place, [outcome.message()])["messages"] == [{"role": "assistant", "content": content, "prefix": True}]


def test_googles_compatible_endpoint_gets_its_signature_back_on_the_call():
    place = endpoint("openai-chat", "google", "gemini-3.8-flash")
    extra = {"google": {"thought_signature": "s"}}
    calls = [{"function": {"name": "f"}, "extra_content": extra}, {"function": {"name": "g"}}]
    message = read(place, {"choices": [{"message": {"tool_calls": calls}}]}).message()
    assert [call.get("extra_content") for call in write(place, [message])["messages"][0]["tool_calls"]] == [extra, None]
