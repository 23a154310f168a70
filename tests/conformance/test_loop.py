"""The four-step loop, unchanged, with the official Python SDK."""

from decimal import Decimal

import pytest

from guarita.testing import Call, Tokens, Turn, each_question
from tests.conformance.shop import (
    ANSWER,
    FIRST,
    QUESTION,
    SCRIPT,
    SECOND,
    SHIPPING,
    STATUS,
    TOOLS,
    every_generation,
    every_host,
)
from tests.support.gateway import calls, function, user


@every_generation
def test_the_loop_runs_twice_in_one_conversation(gateway, model, stream):
    gateway.fake.play(SCRIPT)
    messages = [{"role": "system", "content": "Seja breve."}, QUESTION]
    replies = gateway.loop(model, messages, tools=TOOLS, stream=stream)
    messages.append(user("E agora?"))
    replies += gateway.loop(model, messages, tools=TOOLS, stream=stream)

    assert [calls(reply) for reply in replies] == [FIRST, SECOND, []] * 2
    assert [reply.choices[0].message.content or "" for reply in replies] == ["Vou verificar.", "", ANSWER] * 2
    assert [reply.choices[0].finish_reason for reply in replies] == ["tool_calls", "tool_calls", "stop"] * 2
    assert len({message["tool_call_id"] for message in messages if message["role"] == "tool"}) == 6
    assert all(reply.id.startswith("gen-") and reply.model == model and reply.usage.cost > 0 for reply in replies)

    sent = gateway.fake.requests
    assert [request.stream for request in sent] == [stream] * 6
    assert sent[1].conversation.results == [f"{STATUS} ok", f"{SHIPPING} ok"]
    assert sent[5].conversation.messages[0].text == "Seja breve."
    assert all(request.conversation.parallel for request in sent)


@every_host
def test_numbers_survive_digit_for_digit_both_ways(gateway, model, stream):
    numbers = ["12345678901234567890123", "0.10000000000000000000001", "19.90", "1E+2"]
    arguments = '{"values":[' + ",".join(numbers) + "]}"
    gateway.fake.play([Call("add", arguments), "Done."])
    tools = [function("add", values={"type": "array", "items": {"type": "number"}})]
    reply, _ = gateway.loop(model, [QUESTION], tools=tools, stream=stream)
    assert reply.choices[0].message.tool_calls[0].function.arguments == arguments
    assert ",".join(numbers).encode() in gateway.fake.requests[1].raw


@every_host
def test_usage_has_one_convention(gateway, model, stream):
    gateway.fake.play([Turn("Olá.", tokens=Tokens(1000, 50, cache_read=600, reasoning=30))])
    usage = gateway.ask(model, [QUESTION], stream=stream).usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (1000, 50, 1050)
    assert usage.prompt_tokens_details.cached_tokens == 600
    assert usage.completion_tokens_details.reasoning_tokens == (0 if "mistral" in model else 30)


@pytest.mark.parametrize(
    ("tokens", "cost"), [(Tokens(182, 21), "0.000861"), (Tokens(1000, 10, 500, 300, 100, 5), "0.00225")]
)
def test_cost_is_exact_at_3_and_15_dollars_a_million(gateway, stream, tokens, cost):
    gateway.fake.play([Turn("Olá.", tokens=tokens)])
    usage = gateway.ask("anthropic/claude-sonnet-4.5", [QUESTION], stream=stream).usage
    assert Decimal(str(usage.cost)) == Decimal(cost)


@every_host
def test_a_call_cut_by_the_token_limit_ends_as_length(gateway, model, stream):
    gateway.fake.play([Turn(calls=[Call(SHIPPING, '{"cep":"01310-100","peso":12')], finish="length")])
    reply = gateway.ask(model, [QUESTION], tools=TOOLS, stream=stream)
    assert reply.choices[0].finish_reason == "length"
    assert not any(call.function.arguments.endswith("12}") for call in reply.choices[0].message.tool_calls or ())


@every_host
def test_awkward_names_and_schemas_come_back_as_written(gateway, model, stream):
    names = ["files.read", "files_read", "search", "1ª_consulta", "x" * 64 + "a", "x" * 64 + "b"]
    tools = [
        function(name, kind={"const": "a"}, size={"type": ["integer", "null"], "enum": [1, None]}) for name in names
    ]
    arguments = {"kind": "a", "size": 1}
    gateway.fake.play(lambda seen: "Done." if seen.step else [Call(name, arguments) for name in seen.tools])
    reply, _ = gateway.loop(model, [QUESTION], tools=tools, stream=stream)
    assert calls(reply) == [(name, arguments) for name in names]


@every_host
def test_a_host_that_repeats_its_ids_gives_the_client_unique_ones(gateway, model, stream):
    call = Call(STATUS, {"pedido": "7"}, id="call00000")
    gateway.fake.play(each_question([call, call], call, "Done."))
    replies = gateway.loop(model, [QUESTION], tools=TOOLS, stream=stream)
    assert len({call.id for reply in replies[:2] for call in reply.choices[0].message.tool_calls}) == 3


def test_responses_stores_nothing_and_is_not_strict_unasked(gateway):
    gateway.fake.play(SCRIPT)
    gateway.loop("openai/gpt-5.5", [QUESTION], tools=TOOLS, bare=True)
    body = gateway.fake.requests[-1].body
    assert body["store"] is False
    assert [tool["strict"] for tool in body["tools"]] == [False] * 3
    assert [item.get("phase") for item in body["input"] if item.get("role") == "assistant"] == ["commentary"]
