"""A conversation keeps its reasoning, whatever the client returns and wherever it goes next."""

import itertools

import pytest

from guarita.testing import Call
from tests.conformance.shop import ANSWER, FIRST, QUESTION, SCRIPT, SECOND, SHIPPING, STATUS, TOOLS
from tests.support.gateway import SIX, calls, echo, user

REASONING = {"tools": TOOLS, "reasoning_effort": "high"}
BOUND = "anthropic/claude-opus-5.5"
MODELS = [*SIX.values(), BOUND]
STATE = {
    "openai": b'"encrypted_content":',
    "anthropic": b'"signature"',
    "google": b'"thoughtSignature"',
    "deepseek": "São duas consultas.".encode(),
}


@pytest.mark.parametrize(("start", "then"), list(itertools.permutations(MODELS, 2)))
def test_a_conversation_moves_to_another_provider_and_back(gateway, start, then, stream):
    gateway.fake.play(SCRIPT)
    messages, replies = [QUESTION], []
    for model in (start, then, start):
        replies.append(gateway.ask(model, messages, stream=stream, **REASONING))
        messages += echo(replies[-1])
    assert [calls(reply) for reply in replies] == [FIRST, SECOND, []]
    first, moved, _ = gateway.fake.requests
    assert first.thinking
    assert moved.conversation.results == [f"{STATUS} ok", f"{SHIPPING} ok"]
    assert STATE["deepseek"] not in moved.raw or first.provider == moved.provider


@pytest.mark.parametrize("model", MODELS)
def test_a_bare_client_causes_the_same_upstream_request(gateway, model, stream):
    gateway.fake.play(SCRIPT)
    full, bare = [QUESTION], [QUESTION]
    reply = gateway.ask(model, full, stream=stream, **REASONING)
    for _ in range(2):
        full += echo(reply)
        bare += echo(reply, bare=True)
        gateway.ask(model, bare, stream=stream, **REASONING)
        reply = gateway.ask(model, full, stream=stream, **REASONING)
        from_bare, from_full = gateway.fake.requests[-2:]
        assert from_bare.raw == from_full.raw
        assert from_bare.thinking
        assert STATE.get(from_bare.provider, b"") in from_bare.raw
        assert b"skip_thought" not in from_bare.raw and b"c2tpcF90aG91Z2h0" not in from_bare.raw


@pytest.mark.parametrize("model", MODELS)
def test_each_request_extends_the_one_before_so_that_caches_hold(gateway, model):
    gateway.fake.play(SCRIPT)
    gateway.loop(model, [QUESTION], bare=True, **REASONING)
    for earlier, later in itertools.pairwise(request.body for request in gateway.fake.requests):
        [history] = earlier.keys() & {"messages", "input", "contents"}
        assert later | {history: later[history][: len(earlier[history])]} == earlier


@pytest.mark.parametrize("model", MODELS)
def test_a_client_that_changes_the_ids_loses_the_state_but_not_the_conversation(gateway, model):
    gateway.fake.play([Call(*FIRST[0]), ANSWER])
    said, result = echo(gateway.ask(model, [QUESTION], **REASONING), bare=True)
    said["tool_calls"][0]["id"] = result["tool_call_id"] = "mine"
    assert gateway.ask(model, [QUESTION, said, result], **REASONING).choices[0].message.content == ANSWER


@pytest.mark.parametrize("change", ["system", "tools", "question"])
def test_a_change_to_what_came_before_costs_only_the_thinking_that_was_bound_to_it(gateway, change):
    gateway.fake.play(SCRIPT)
    turn = echo(gateway.ask(BOUND, [QUESTION], tools=TOOLS), bare=True)
    before = {"system": [{"role": "system", "content": "São 10h."}, QUESTION], "question": [user("Outra.")]}
    messages, tools = [*before.get(change, [QUESTION]), *turn], TOOLS[change == "tools" :]
    messages += echo(gateway.ask(BOUND, messages, tools=tools), bare=True)

    gateway.fake.play(SCRIPT)  # Only a refusal can tell the gateway of the change, so that one is forgiven.
    assert gateway.ask(BOUND, messages, tools=tools).choices[0].message.content == ANSWER
    assert gateway.fake.requests[-1].body["messages"][3]["content"][0]["type"] == "thinking"
