"""Synthetic histories and replies, drawn at random."""

import re

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guarita.config import parse_config
from guarita.router.fit import fit
from guarita.router.gate import Breach, Draft, Gate
from guarita.router.history import tidy
from guarita.router.job import accept
from guarita.wire.errors import GatewayError
from guarita.wire.events import ArgumentsDelta, CallStart, TextDelta
from guarita.wire.messages import FunctionCall, Message, ToolCall
from guarita.wire.request import ChatRequest
from tests.support.gateway import SIX, function
from tests.support.toolsets import fit_request

CATALOG = parse_config("", env={}).catalog
ENDPOINTS = st.sampled_from([CATALOG.require(model).endpoints[0] for model in SIX.values()])
INTEGER = {"type": "integer"}
TOOLS = msgspec.Raw(
    msgspec.json.encode([function("a", n=INTEGER), function("b.c", n=INTEGER), function("s", strict=True, n=INTEGER)])
)

texts = st.sampled_from([None, "", " ", "Olá", "ok"])
names = st.sampled_from(["a", "b.c", "s", "gone"])
arguments = st.sampled_from(['{"n":1}', '{"n": 12345678901234567890}', '{"n":"x"}', "", '{"n":', "[1]"])
ids = st.sampled_from(["", "call_0", "call_1", "functions.a:0", "x" * 80, "abcDEF123"])


@st.composite
def turns(draw):
    role = draw(st.sampled_from(["system", "developer", "user", "assistant", "calls"]))
    if role != "calls":
        return [Message(role, draw(texts))]
    made = draw(st.lists(st.builds(ToolCall, ids, st.builds(FunctionCall, names, arguments)), min_size=1, max_size=3))
    results = [Message("tool", draw(texts), tool_call_id=call.id) for call in draw(st.permutations(made))]
    return [Message("assistant", draw(texts), made), *results]


def joined(history):
    return [Message("user", "Hi"), *(message for turn in history for message in turn)]


@given(st.lists(turns(), max_size=6), st.lists(turns(), max_size=3), ENDPOINTS)
def test_a_fitted_history_is_well_formed_and_only_ever_grows(history, more, endpoint):
    before, after = (
        fit_request(ChatRequest(joined(turns), tools=TOOLS), endpoint).prompt.messages
        for turns in (history, history + more)
    )
    assert after[: len(before)] == before
    made = [call for message in after for call in message.tool_calls or ()]
    assert len(made) == sum(message.role == "tool" for message in joined(history + more))
    assert len({call.id for call in made}) == len(made)
    for index, message in enumerate(after):
        for offset, call in enumerate(message.tool_calls or (), 1):
            assert re.fullmatch(endpoint.rules.call_id_pattern, call.id)
            assert isinstance(msgspec.json.decode(call.function.arguments), dict)
            assert after[index + offset].tool_call_id == call.id


@given(st.lists(turns(), min_size=1, max_size=6), st.data())
def test_a_missing_call_or_result_is_refused_with_its_place(history, data):
    messages = joined(history)
    paired = [index for index, message in enumerate(messages) if message.role == "tool" or message.tool_calls]
    if paired:
        del messages[data.draw(st.sampled_from(paired))]
        with pytest.raises(GatewayError, match=r"messages\[\d+\]"):
            tidy(messages, [])


def through_the_gate(endpoint, options, said, finish, *, stream):
    job = accept(ChatRequest([Message("user", "Hi")], tools=TOOLS, stream=stream, **options))
    fitted, draft = fit(job, job.messages, endpoint), Draft()
    gate, passed = Gate(job, endpoint, fitted, draft, correcting=False), []
    events = [TextDelta("Let me "), TextDelta("see.")]
    for index, (name, text) in enumerate(said):
        events += [CallStart(index, "id", fitted.tools.alias(name)), *(ArgumentsDelta(index, part) for part in text)]
    for event in events:
        passed += gate.take([event])
    held = gate.close(finish)
    if isinstance(held, Breach):
        return None
    passed += held

    starts = [event for event in passed if isinstance(event, CallStart)]
    assert [start.index for start in starts] == list(range(len(draft.calls)))
    assert "".join(event.text for event in passed if isinstance(event, TextDelta)) == "".join(draft.text)
    for start, call, check in zip(starts, draft.calls, draft.checks, strict=True):
        pieces = [event.text for event in passed if isinstance(event, ArgumentsDelta) and event.index == start.index]
        assert (start.id, start.name, "".join(pieces)) == (check.id, call.function.name, call.function.arguments)
        assert call.function.name != "s" or check.verdict == "valid"
    return draft.text, [(call.function, check.verdict) for call, check in zip(draft.calls, draft.checks, strict=True)]


@settings(max_examples=400)
@given(
    ENDPOINTS,
    st.fixed_dictionaries(
        {"tool_choice": st.sampled_from(["auto", "required", "none"]), "parallel_tool_calls": st.booleans()}
    ),
    st.lists(st.tuples(names, arguments), max_size=4),
    st.sampled_from(["stop", "length"]),
)
def test_streamed_and_plain_replies_agree(endpoint, options, said, finish):
    plain, streamed = (through_the_gate(endpoint, options, said, finish, stream=stream) for stream in (False, True))
    if plain is None or streamed is None:
        assert plain is streamed
    else:
        assert ("".join(plain[0]), plain[1]) == ("".join(streamed[0]), streamed[1])
        assert options["parallel_tool_calls"] or len(plain[1]) <= 1
        assert options["tool_choice"] != "none" or not plain[1]
