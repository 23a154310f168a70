"""Each recorded request is retold as a chat request, which must come out of the router meaning the same."""

import json
from itertools import groupby

import msgspec
import pytest
from msgspec.structs import replace

from guarita.dialects import DIALECTS
from guarita.wire.parsing import parse_request
from tests.dialects.harness import read
from tests.dialects.meanings import MEANINGS
from tests.dialects.recorded import exchanges
from tests.support.toolsets import fit_request

REPLIES = {
    "anthropic": lambda turn: {"content": turn, "stop_reason": "end_turn"},
    "openai-responses": lambda turn: {"output": turn, "status": "completed"},
    "gemini": lambda turn: {"candidates": [{"content": {"parts": turn}, "finishReason": "STOP"}]},
}


def retell(meaning, place):
    messages, calls = [], 0
    for role, group in groupby(zip(meaning.said, meaning.native, strict=True), lambda pair: pair[0][0]):
        said, native = zip(*group, strict=True)
        if role == "assistant":
            message = {"role": role, "content": "".join(value for _, kind, value in said if kind == "text") or None}
            for name, arguments in (value for _, kind, value in said if kind == "call"):
                function = {"name": name, "arguments": json.dumps(arguments)}
                message.setdefault("tool_calls", []).append(
                    {"type": "function", "id": f"c{calls}", "function": function}
                )
                calls += 1
            if place.dialect in REPLIES:  # The client has the state that the reader gave it.
                message["reasoning_details"] = read(place, REPLIES[place.dialect](list(filter(None, native)))).details
            messages.append(message)
            continue
        for _, kind, value in said:
            if kind == "result":
                messages.append({"role": role, "tool_call_id": f"c{value[0]}", "content": value[1]})
            else:
                content = value if kind == "text" else [{"type": "image_url", "image_url": {"url": value}}]
                messages.append({"role": role, "content": content})
    request = {"model": place.model_id, "messages": messages}
    if meaning.tools:
        functions = [dict(zip(("name", "description", "parameters"), tool, strict=True)) for tool in meaning.tools]
        request["tools"] = [{"type": "function", "function": function} for function in functions]
        request["tool_choice"] = meaning.choice
    return parse_request(msgspec.json.encode(request))


def dialogue(meaning):
    """A chat message has one text, so texts of one speaker in a row count as one."""
    joined = []
    for (role, kind), group in groupby(meaning.said, lambda entry: entry[:2]):
        values = [value for _, _, value in group]
        joined.append((role, kind, "".join("".join(values).split()) if kind == "text" else values))
    return joined


def outline(tools):
    return [(name, description, sorted((schema or {}).get("properties", ()))) for name, description, schema in tools]


@pytest.mark.parametrize("exchange", exchanges(lambda exchange: exchange.request and exchange.status == 200))
def test_our_request_means_the_same(exchange):
    place = replace(exchange.place, supported_parameters=frozenset({"tools", "tool_choice"}))
    meaning_of = MEANINGS[place.dialect]
    theirs = meaning_of(exchange.request)
    prompt = fit_request(retell(theirs, place), place).prompt
    ours = meaning_of(json.loads(DIALECTS[place.dialect].write(prompt, place)))
    if not any(role == "user" for role, _, _ in theirs.said):  # Their user said "", and the router writes an opener.
        ours.said = [entry for entry in ours.said if entry[0] != "user"]
    assert dialogue(ours) == dialogue(theirs)
    if theirs.tools:
        assert (outline(ours.tools), ours.choice) == (outline(theirs.tools), theirs.choice)
