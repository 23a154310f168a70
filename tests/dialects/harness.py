"""Drives a dialect as the router does, and checks on the way that its reader keeps the contract."""

import json
from dataclasses import dataclass, field

import msgspec

from guarita.catalog.models import Endpoint, Provider
from guarita.catalog.rules import rules_for
from guarita.dialects import DIALECTS
from guarita.dialects.base import Prompt
from guarita.wire.events import ArgumentsDelta, CallStart, ReasoningDelta, RefusalDelta, TextDelta
from guarita.wire.messages import FunctionCall, Message, ToolCall
from guarita.wire.tools import Tool


def endpoint(dialect, slug=None, model="some-model", key="secret", **rules):
    provider = Provider(slug or "lab", "Lab", dialect, "http://127.0.0.1:1/v1", api_key=key)
    return Endpoint("tag", "lab/model", provider, model, dialect, rules_for(slug, dialect, model, rules), frozenset())


CHAT = endpoint("openai-chat")
RESPONSES = endpoint("openai-responses", "openai", "gpt-5.5")
CLAUDE = endpoint("anthropic", "anthropic", "claude-sonnet-4-5")
GEMINI = endpoint("gemini", "google", "gemini-3-flash-preview")
ALL = {place.dialect: place for place in (CHAT, RESPONSES, CLAUDE, GEMINI)}


@dataclass
class Outcome:
    finish: object
    tokens: object
    failure: object
    cost: object
    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    calls: list = field(default_factory=list)  # [id, name, arguments]
    details: list = field(default_factory=list)

    def message(self):
        calls = [
            ToolCall(f"call{number}", FunctionCall(name, arguments or "{}"))
            for number, (_, name, arguments) in enumerate(self.calls)
        ]
        return Message("assistant", self.text or None, calls or None, reasoning_details=self.details or None)


def gather(reader, events):
    assert (reader.finish is None) != (reader.failure is None)
    outcome = Outcome(reader.finish, reader.tokens, reader.failure, reader.reported_cost)
    for event in events:
        if isinstance(event, CallStart):
            assert event.index == len(outcome.calls)
            assert event.name
            outcome.calls.append([event.id, event.name, ""])
        elif isinstance(event, ArgumentsDelta):
            assert event.text
            outcome.calls[event.index][2] += event.text
        elif name := {TextDelta: "text", ReasoningDelta: "reasoning", RefusalDelta: "refusal"}.get(type(event)):
            assert event.text
            setattr(outcome, name, getattr(outcome, name) + event.text)
        else:
            outcome.details.append(event)
    return outcome


def read(place, body):
    reader = DIALECTS[place.dialect].reader(place)
    return gather(reader, reader.read(body if isinstance(body, bytes) else json.dumps(body).encode()))


def feed(place, *pieces):
    reader = DIALECTS[place.dialect].reader(place)
    events = [event for piece in pieces for event in reader.feed(piece)]
    return gather(reader, events + reader.close())


def sse(*payloads):
    return "".join(f"data: {json.dumps(payload, ensure_ascii=False)}\n\n" for payload in payloads).encode()


def stream(place, *payloads):
    return feed(place, sse(*payloads))


def write_bytes(place, messages, tools=None, **options):
    dialect = DIALECTS[place.dialect]
    if tools:
        options["tools"] = dialect.write_tools(msgspec.json.decode(json.dumps(tools), type=list[Tool]), place.rules)
    messages = [item if isinstance(item, Message) else msgspec.convert(item, Message) for item in messages]
    return dialect.write(Prompt(messages=messages, **options), place)


def write(place, messages, tools=None, **options):
    return json.loads(write_bytes(place, messages, tools, **options))
