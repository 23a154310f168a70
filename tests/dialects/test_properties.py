"""Synthetic turns, rendered plain and streamed in every API."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guarita.dialects.failures import read_error
from tests.dialects.harness import ALL, feed, read, sse, stream, write_bytes

words = st.lists(st.text(min_size=1, max_size=4), max_size=3)
arguments = st.dictionaries(st.text(max_size=3), st.integers() | st.text(max_size=3), min_size=1, max_size=2)
calls = st.lists(arguments.map(lambda value: json.dumps(value, separators=(",", ":"), ensure_ascii=False)), max_size=3)
turns = st.tuples(words, words, calls)


def chat(thoughts, texts, calls):
    whole = [{"id": f"c{n}", "function": {"name": "f", "arguments": text}} for n, text in enumerate(calls)]
    deltas = [{"reasoning": text} for text in thoughts] + [{"content": text} for text in texts]
    for n, text in enumerate(calls):
        deltas.append({"tool_calls": [{"index": n, "id": f"c{n}", "function": {"name": "f"}}]})
        deltas += [{"tool_calls": [{"index": n, "function": {"arguments": letter}}]} for letter in text]
    message = {"reasoning": "".join(thoughts), "content": "".join(texts), "tool_calls": whole}
    events = [{"choices": [{"delta": delta}]} for delta in deltas] + [{"choices": [{"finish_reason": "stop"}]}]
    return {"choices": [{"message": message, "finish_reason": "stop"}]}, events


def anthropic(thoughts, texts, calls):
    thinking = [{"thinking": text} for text in thoughts] + [{"signature": "s"}]
    blocks = [
        ({"type": "thinking"}, {"thinking": "".join(thoughts), "signature": "s"}, thinking),
        ({"type": "text"}, {"text": "".join(texts)}, [{"text": text} for text in texts]),
    ]
    for n, text in enumerate(calls):
        opening = {"type": "tool_use", "id": f"c{n}", "name": "f", "input": {}}
        blocks.append((opening, {"input": json.loads(text)}, [{"partial_json": letter} for letter in text]))
    events = []
    for index, (opening, _, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})
    return {"content": [opening | rest for opening, rest, _ in blocks], "stop_reason": "end_turn"}, events


def responses(thoughts, texts, calls):
    reasoning = {"type": "reasoning", "summary": [{"text": "".join(thoughts)}], "encrypted_content": "e"}
    items = [
        (reasoning, "reasoning_summary_text", thoughts),
        ({"type": "message", "content": [{"text": "".join(texts)}]}, "output_text", texts),
    ]
    for n, text in enumerate(calls):
        call = {"type": "function_call", "call_id": f"c{n}", "name": "f", "arguments": text}
        items.append((call, "function_call_arguments", text))
    events = []
    for index, (item, kind, deltas) in enumerate(items):
        item["id"] = f"item{index}"
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | {"arguments": ""}})
        events += [{"type": f"response.{kind}.delta", "output_index": index, "delta": delta} for delta in deltas]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    response = {"status": "completed", "output": [item for item, _, _ in items]}
    return response, [*events, {"type": "response.completed", "response": response}]


def gemini(thoughts, texts, calls):
    parts = [{"text": text, "thought": True} for text in thoughts] + [{"text": text} for text in texts]
    for n, text in enumerate(calls):
        parts.append({"functionCall": {"id": f"c{n}", "name": "f", "args": json.loads(text)}, "thoughtSignature": "s"})
    events = [{"candidates": [{"content": {"parts": [part]}}]} for part in parts]
    events.append({"candidates": [{"finishReason": "STOP"}]})
    return {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}, events


RENDERERS = {"openai-chat": chat, "anthropic": anthropic, "openai-responses": responses, "gemini": gemini}


@pytest.mark.parametrize("dialect", ALL)
@settings(max_examples=60)
@given(turn=turns, size=st.integers(1, 200))
def test_streamed_and_plain_agree(dialect, turn, size):
    body, events = RENDERERS[dialect](*turn)
    data = sse(*events)
    outcome = read(ALL[dialect], json.dumps(body, ensure_ascii=False).encode())
    assert feed(ALL[dialect], *(data[at : at + size] for at in range(0, len(data), size))) == outcome
    assert (outcome.reasoning, outcome.text, outcome.finish) == ("".join(turn[0]), "".join(turn[1]), "stop")
    assert outcome.calls == [[f"c{n}", "f", text] for n, text in enumerate(turn[2])]


@pytest.mark.parametrize("dialect", ALL)
@settings(max_examples=30)
@given(history=st.lists(turns.filter(lambda turn: "".join(turn[1]).strip()), min_size=1, max_size=3))
def test_earlier_turns_keep_their_bytes(dialect, history):
    place, messages = ALL[dialect], [{"role": "user", "content": "Hi"}]
    for turn in history:
        before = write_bytes(place, messages)
        message = read(place, RENDERERS[dialect](*turn)[0]).message()
        results = [{"role": "tool", "tool_call_id": call.id, "name": "f"} for call in message.tool_calls or ()]
        messages += [message, *results, {"role": "user", "content": "More"}]
        assert write_bytes(place, messages).startswith(before[: before.rindex(b"}]") + 1])


JUNK = [None, True, -1, 0, 1, 2**70, 1.5, "", "x", "error", "parallel", "tool_use", [], {}, [None], [{}], {"x": 1}]


def mutations(value):
    """`value` with one node replaced or removed, in every way."""
    yield from JUNK
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: changed} for changed in mutations(inner))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield value[:at] + value[at + 1 :]
            yield [*value[:at], inner, *value[at:]]
            yield from ([*value[:at], changed, *value[at + 1 :]] for changed in mutations(inner))


@pytest.mark.parametrize("dialect", ALL)
def test_reader_keeps_its_contract_on_any_damaged_reply(dialect):
    body, events = RENDERERS[dialect](["a"], ["b"], ['{"n":1}'])
    finishes = {read(ALL[dialect], damaged).finish for damaged in mutations(body)}
    finishes |= {stream(ALL[dialect], *damaged).finish for damaged in mutations(events) if isinstance(damaged, list)}
    assert finishes == {"stop", None}


@pytest.mark.parametrize("dialect", ALL)
@settings(max_examples=60)
@given(at=st.integers(0, 1500), noise=st.binary(min_size=1, max_size=3))
def test_reader_keeps_its_contract_on_noise(dialect, at, noise):
    data = sse(*RENDERERS[dialect](["a"], ["b"], ['{"n":1}'])[1])
    at %= len(data)
    assert feed(ALL[dialect], data[:at], noise, data[at + 1 :]).finish in ("stop", None)


def test_any_damaged_error_has_a_message():
    error = {"code": 1, "message": "m", "type": "t", "metadata": {"raw": "r"}, "details": [{"retryDelay": "1s"}]}
    for damaged in mutations({"error": error}):
        assert read_error(400, {}, json.dumps(damaged).encode()).message
