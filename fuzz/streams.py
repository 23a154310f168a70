"""The four readers. An input is a dialect's name and then its events, or else raw bytes for all four."""

import json
from random import Random

from fuzz.mutation import cut_up, parse
from tests.dialects.harness import ALL, feed, read


def chat(finish=None, **delta):
    return {"id": "c", "choices": [{"delta": delta, "finish_reason": finish}]}


def block(index, opening, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": opening},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def item(index, whole, kind, delta):
    return [
        {"type": "response.output_item.added", "output_index": index, "item": whole},
        {"type": f"response.{kind}.delta", "output_index": index, "delta": delta},
        {"type": "response.output_item.done", "output_index": index, "item": whole},
    ]


def gemini(*parts, **fields):
    return {"candidates": [{"content": {"parts": list(parts)}, **fields}], "usageMetadata": {"promptTokenCount": 3}}


ERROR = {"type": "error", "error": {"code": 429, "message": "no", "details": [{"retryDelay": "3s"}], "metadata": {}}}
CALL = {"type": "function_call", "id": "f", "call_id": "a", "name": "get", "arguments": "{}"}
WRAPPER = CALL | {"name": "parallel", "arguments": '{"tool_uses":[{"recipient_name":"functions.a","parameters":{}}]}'}
SEEDS = [
    [
        "openai-chat",
        chat(reasoning="hm", reasoning_details=[{"type": "reasoning.text", "text": "hm", "signature": "s"}]),
        chat(content=[{"type": "thinking", "thinking": [{"text": "hm"}]}, {"text": "ação"}], refusal="no"),
        chat(tool_calls=[{"index": 0, "id": "a", "function": {"name": "get", "arguments": '{"a":'}}]),
        chat("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": "1}"}}]),
        {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 9, "cost": 0.1}},
        "[DONE]",
    ],
    ["openai-chat", {"choices": [{"message": {"content": "a"}, "finish_reason": "length"}], "x_groq": {}}, ERROR],
    [
        "anthropic",
        {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 3, "cache_read_input_tokens": 1}}},
        *block(0, {"type": "thinking"}, {"thinking": "hm"}, {"signature": "s"}),
        *block(1, {"type": "text"}, {"text": "ação"}),
        *block(2, {"type": "tool_use", "id": "a", "name": "get", "input": {}}, {"partial_json": "{}"}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}},
    ],
    ["anthropic", {"content": [{"type": "redacted_thinking", "data": "d"}], "stop_reason": "max_tokens"}, ERROR],
    [
        "openai-responses",
        *item(0, {"type": "reasoning", "summary": [{"text": "hm"}], "encrypted_content": "e"}, "reasoning_text", "hm"),
        *item(1, {"type": "message", "id": "m", "content": [{"text": "ação"}], "phase": "p"}, "output_text", "ação"),
        *item(2, CALL, "function_call_arguments", "{}"),
        {"type": "response.completed", "response": {"output": [CALL], "usage": {"input_tokens": 3}}},
    ],
    ["openai-responses", {"status": "incomplete", "output": [WRAPPER], "incomplete_details": {"reason": "a"}}, ERROR],
    [
        "gemini",
        gemini({"text": "hm", "thought": True}, {"functionCall": {"name": "get", "args": {}}, "thoughtSignature": "s"}),
        gemini({"functionCall": {"name": "get", "willContinue": True}}),
        gemini({"functionCall": {"partialArgs": [{"jsonPath": "$.a[0]['b']", "stringValue": "ç", "numberValue": 1}]}}),
        gemini({"text": "ação"}, finishReason="STOP"),
    ],
    ["gemini", gemini(finishReason="MAX_TOKENS"), {"promptFeedback": {"blockReason": "SAFETY"}}, ERROR],
]
ENDINGS = (b"finish_reason", b"[DONE]", b"stop_reason", b"response.completed", b"response.incomplete", b"finishReason")


def check(data):
    """`feed` and `read` check the contract: no exception, one of `finish` and `failure`, calls numbered in order."""
    random, given = Random(data), parse(data, str)
    if not given or given[0] not in ALL:
        for place in ALL.values():
            read(place, data)
            assert feed(place, data) == feed(place, *cut_up(data, random))
        return
    place, newline = ALL[given[0]], random.choice([b"\n", b"\r\n", b"\r"])
    payloads = [(each if type(each) is str else json.dumps(each, ensure_ascii=False)).encode() for each in given[1:]]
    for payload in payloads[:1]:
        read(place, payload)
    stream = b"".join(b"data: " + payload + newline * 2 for payload in payloads)
    whole = feed(place, stream)
    assert feed(place, *cut_up(stream, random)) == whole

    start = stream[: random.randint(0, len(stream))]
    part = feed(place, start)
    assert whole.text.startswith(part.text)
    if part.finish:  # Only the provider's own word ends a reply.
        assert any(word in start.replace(b'"finish_reason": null', b"") for word in ENDINGS)
