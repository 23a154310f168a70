"""Each option has its outcome on every provider, whether or not the provider has the option."""

import json

import openai
import pytest

from guarita.testing import Call, Turn, each_question
from tests.conformance.shop import (
    ANSWER,
    FIRST,
    QUESTION,
    SCRIPT,
    SHIPPING,
    STATUS,
    TOOLS,
    every_generation,
    every_host,
)
from tests.support.gateway import SIX, calls, echo, function, user

ARGUMENTS = dict(FIRST)
NAMED = {"type": "function", "function": {"name": SHIPPING}}
ALLOWED = {"mode": "required", "tools": [NAMED]}
PIXEL = "data:image/png;base64,iVBORw0KGgo="
CACHE = {"type": "ephemeral"}


def stubborn(fake, wish, once_corrected):
    """A model that obeys what its provider enforces, and otherwise does as it wishes until it is corrected."""

    def script(seen):
        if seen.choice == "none" or not seen.tools:
            return ANSWER
        if seen.choice != "auto":
            name = seen.tools[0] if seen.choice == "required" else seen.choice
            return Call(name, ARGUMENTS[name])
        return wish if len(fake.requests) == 1 else once_corrected

    fake.play(script)


@every_generation
@pytest.mark.parametrize(
    ("choice", "effort"),
    [("required", None), (NAMED, "high"), ({"type": "allowed_tools", "allowed_tools": ALLOWED}, "high")],
    ids=["required", "named", "allowed"],
)
def test_a_forced_choice_gives_a_call_and_the_loop_goes_on(gateway, model, choice, effort):
    expected = FIRST[0] if choice == "required" else FIRST[1]
    stubborn(gateway.fake, "Prefiro conversar.", Call(*expected))
    options = {"tools": TOOLS, "reasoning_effort": effort, "stream": choice == NAMED}
    reply = gateway.ask(model, [QUESTION], tool_choice=choice, **options)
    assert (calls(reply), reply.choices[0].finish_reason) == ([expected], "tool_calls")
    assert gateway.fake.refusals == []
    gateway.fake.play([ANSWER])
    assert gateway.ask(model, [QUESTION, *echo(reply)], **options).choices[0].message.content == ANSWER
    assert len(gateway.fake.requests) == 1


@every_host
def test_a_choice_that_is_never_obeyed_fails_clearly(gateway, model, stream):
    gateway.fake.play(each_question(Call(*FIRST[0])))
    with pytest.raises(openai.APIError, match="tool_choice"):
        gateway.ask(model, [QUESTION], tools=TOOLS, tool_choice=NAMED, stream=stream)


@every_host
def test_none_gives_text_after_a_call(gateway, model, stream):
    gateway.fake.play(SCRIPT)
    history = [QUESTION, *echo(gateway.ask(model, [QUESTION], tools=TOOLS))]
    stubborn(gateway.fake, Call(*FIRST[0]), ANSWER)
    reply = gateway.ask(model, history, tools=TOOLS, tool_choice="none", stream=stream)
    assert (calls(reply), reply.choices[0].message.content) == ([], ANSWER)


@every_host
def test_only_an_allowed_tool_is_called(gateway, model, stream):
    gateway.fake.play(lambda seen: Call(*FIRST[STATUS not in seen.tools or len(gateway.fake.requests) > 1]))
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NAMED]}}
    assert calls(gateway.ask(model, [QUESTION], tools=TOOLS, tool_choice=choice, stream=stream)) == [FIRST[1]]


@every_host
def test_without_parallel_calls_one_arrives_and_the_loop_goes_on(gateway, model, stream):
    both = [Call(*call) for call in FIRST]
    gateway.fake.play(
        lambda seen: ANSWER if f"{STATUS} ok" in seen.results else both[: 1 + (len(gateway.fake.requests) == 1)]
    )
    replies = gateway.loop(model, [QUESTION], tools=TOOLS, parallel_tool_calls=False, stream=stream)
    assert [calls(reply) for reply in replies] == [FIRST[:1], []]


@every_host
def test_a_strict_tools_call_is_valid_and_the_loop_goes_on(gateway, model, stream):
    tools = [function("pay", strict=True, cents={"type": "integer", "minimum": 1})]
    gateway.fake.play([Call("pay", {"cents": -5}), Call("pay", {"cents": 5}), ANSWER])
    replies = gateway.loop(model, [QUESTION], tools=tools, reasoning_effort="low", stream=stream)
    assert [calls(reply) for reply in replies] == [[("pay", {"cents": 5})], []]


@every_host
@pytest.mark.parametrize("url", [PIXEL, "https://example.com/box.png"], ids=["inline", "linked"])
def test_an_image_reaches_the_model(gateway, model, url):
    gateway.fake.play([ANSWER])
    question = user([{"type": "text", "text": "O que é isto?"}, {"type": "image_url", "image_url": {"url": url}}])
    gateway.ask(model, [question], tools=TOOLS)
    text, image = gateway.fake.requests[0].conversation.messages[0].content
    assert (text.text, image.image_url.url) == ("O que é isto?", url)


@every_host
def test_system_and_developer_messages_reach_the_model(gateway, model):
    gateway.fake.play([ANSWER])
    told = [{"role": "system", "content": "Um."}, {"role": "developer", "content": [{"type": "text", "text": "Dois."}]}]
    later = [{"role": "assistant", "content": "Sim?"}, {"role": "system", "content": "Três."}, QUESTION]
    gateway.ask(model, [*told, user("Olá"), *later])
    seen = " ".join(message.text for message in gateway.fake.requests[0].conversation.messages)
    assert seen.index("Um.") < seen.index("Dois.") < seen.index("Três.")


@pytest.mark.parametrize("model", [*SIX.values(), "anthropic/claude-opus-5.5"])
@pytest.mark.parametrize("exclude", [False, True], ids=["shown", "excluded"])
def test_reasoning_is_shown_unless_excluded(gateway, model, stream, exclude):
    gateway.fake.play(SCRIPT)
    reasoning = {"effort": "high", "summary": "auto", "exclude": exclude}
    first, *_ = gateway.loop(model, [QUESTION], tools=TOOLS, reasoning=reasoning, stream=stream)
    assert [request.thinking for request in gateway.fake.requests] == [True] * 3
    assert getattr(first.choices[0].message, "reasoning", None) == (None if exclude else "São duas consultas.")


@pytest.mark.parametrize("model", [model for host, model in SIX.items() if host != "google"])
def test_reasoning_can_be_turned_off(gateway, model):
    gateway.fake.play([ANSWER])
    gateway.ask(model, [QUESTION], tools=TOOLS, reasoning_effort="none")
    assert not gateway.fake.requests[0].thinking


@every_host
@pytest.mark.parametrize("automatic", [False, True])
def test_cache_marks_reach_only_anthropic(gateway, model, automatic):
    def marked(text):
        return [{"type": "text", "text": text, "cache_control": CACHE}]

    gateway.fake.play(SCRIPT)
    tools = [*TOOLS[:2], TOOLS[2] | {"cache_control": CACHE}]
    messages = [{"role": "system", "content": marked("Seja breve.")}, user(marked("Olá"))]
    gateway.loop(model, messages, tools=tools, cache_control=CACHE if automatic else None)
    marks = gateway.fake.requests[-1].raw.count(b"cache_control")
    assert marks == (3 + automatic if model.startswith("anthropic") else 0)


@every_generation
@pytest.mark.parametrize("kind", ["json_schema", "json_object"])
def test_a_response_format_works_beside_tools(gateway, model, kind):
    schema = function("", situacao={"type": "string"})["function"]["parameters"]
    spec = {"json_schema": {"name": "resposta", "strict": True, "schema": schema}} if kind == "json_schema" else {}
    gateway.fake.play([Turn(calls=[Call(*FIRST[0])]), '{"situacao":"enviado"}'])
    first, last = gateway.loop(model, [QUESTION], tools=TOOLS, response_format={"type": kind, **spec})
    assert (calls(first), json.loads(last.choices[0].message.content)) == (FIRST[:1], {"situacao": "enviado"})
    assert (b"situacao" if spec else b"json") in gateway.fake.requests[-1].raw.lower()
