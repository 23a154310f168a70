"""Before a gateway is timed, it must show that it does the whole job, in both directions."""

import json
from typing import Any

import uvloop

from benchmarks import script
from benchmarks.gateway.load import Answer, Requests, ask_once
from benchmarks.machine import BenchError
from benchmarks.mock import Mock


def check_translation(requests: Requests, mock: Mock) -> None:
    answer = uvloop.run(ask_once(requests))
    if answer.status != 200:
        raise BenchError(describe(answer))
    sent = json.loads(requests.body(answer.ticket))
    try:
        _check_upstream(sent, json.loads(mock.last_request()))
        if sent.get("stream"):
            _expect("the pieces of text", stream_text(answer), script.words(script.EVENTS, answer.ticket))
        else:
            _check_tool_call(answer)
    except (LookupError, TypeError, ValueError) as error:
        raise BenchError(f"{error!r} in {describe(answer)}") from error


def describe(answer: Answer) -> str:
    what = f"HTTP {answer.status}" if answer.status else "a broken connection"
    return f"{what}, ending {answer.body[-300:].decode(errors='replace')!r}"


def stream_text(answer: Answer) -> list[str]:
    """The pieces of text in a stream that ended properly."""
    lines = [line.removeprefix(b"data:").strip() for line in answer.body.splitlines() if line.startswith(b"data:")]
    _expect("the last event", lines[-1:], [b"[DONE]"])
    chunks = [json.loads(line) for line in lines[:-1]]
    choices = [choice for chunk in chunks for choice in chunk.get("choices", [])]
    _expect("the finish reasons", {choice.get("finish_reason") for choice in choices} - {None}, {"stop"})
    return [text for choice in choices if (text := choice["delta"].get("content"))]


def _check_tool_call(answer: Answer) -> None:
    reply = json.loads(answer.body)
    choice = reply["choices"][0]
    functions = [call["function"] for call in choice["message"]["tool_calls"]]
    calls = [(function["name"], json.loads(function["arguments"])) for function in functions]
    _expect("the calls", calls, [(script.TOOL, script.arguments(answer.ticket))])
    _expect("the token count", reply["usage"]["total_tokens"], 203)


def _check_upstream(sent: dict[str, Any], received: dict[str, Any]) -> None:
    offered = {tool["function"]["name"]: set(tool["function"]["parameters"]["properties"]) for tool in sent["tools"]}
    passed_on = {tool["name"]: set(tool["input_schema"]["properties"]) for tool in received["tools"]}
    _expect("the tools upstream", passed_on, offered)
    _expect("`stream` upstream", bool(received.get("stream")), bool(sent.get("stream")))

    blocks = [block for m in received["messages"] if isinstance(m["content"], list) for block in m["content"]]
    calls = [json.loads(call["function"]["arguments"]) for m in sent["messages"] for call in m.get("tool_calls", [])]
    _expect("the calls upstream", [block["input"] for block in blocks if block["type"] == "tool_use"], calls)
    _expect("the number of results upstream", sum(block["type"] == "tool_result" for block in blocks), len(calls))

    everything = json.dumps(received)
    # TensorZero sends a tool's result quoted as a JSON string, which loses nothing.
    forms = [(text, json.dumps(text, ensure_ascii=False)) for m in sent["messages"] if (text := m["content"])]
    lost = [
        text for text, quoted in forms if json.dumps(text) not in everything and json.dumps(quoted) not in everything
    ]
    _expect("the messages lost on the way upstream", lost, [])


def _expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise BenchError(f"{what}: wanted {wanted!r:.200}, got {got!r:.200}")
