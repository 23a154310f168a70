"""Histories that one provider or another refuses as they stand."""

import openai
import pytest

from tests.conformance.shop import ANSWER, QUESTION, STATUS, TOOLS, every_host
from tests.support.gateway import user

PIXEL = "data:image/png;base64,iVBORw0KGgo="
LONG_ID = "functions.consultar:0|" + "x" * 80


def called(*ids, arguments='{"pedido":"7"}', name=STATUS, content=None):
    made = [{"id": id, "type": "function", "function": {"name": name, "arguments": arguments}} for id in ids]
    return {"role": "assistant", "content": content, "tool_calls": made}


def result(id, content="enviado"):
    return {"role": "tool", "tool_call_id": id, "content": content}


# Each history, and the texts that the model must be shown, in order.
HISTORIES = {
    "two calls": ([called("a", "b"), result("a", "primeiro"), result("b", "segundo")], ["primeiro", "segundo"]),
    "empty content beside a call": ([called("a", content=""), result("a")], ["enviado"]),
    "blank content beside a call": ([called("a", content="\n\n"), result("a")], ["enviado"]),
    "a user straight after a result": ([called("a"), result("a"), user("E então?")], ["enviado", "E então?"]),
    "blank arguments": ([called("a", arguments=""), result("a")], ["enviado"]),
    "arguments that are not JSON": ([called("a", arguments='{"pedido": sete'), result("a")], ["sete", "enviado"]),
    "arguments that are not an object": ([called("a", arguments='["sete"]'), result("a")], ["sete", "enviado"]),
    "an invented tool": ([called("a", name="multi.usar ferramenta"), result("a", "não existe")], ["não existe"]),
    "another provider's id": ([called(LONG_ID), result(LONG_ID)], ["enviado"]),
    "a repeated id": ([called("a"), result("a", "antes"), called("a"), result("a", "depois")], ["antes", "depois"]),
    "an empty result": ([called("a"), result("a", "")], []),
    "a result with a reference": ([called("a"), result("a", '{"schema":{"$ref":"#/pedido"}}')], ["#/pedido"]),
    "a result that is a list": ([called("a"), result("a", '["enviado"]')], ["enviado"]),
    "an empty assistant message": ([{"role": "assistant", "content": ""}, user("Alô?")], ["Alô?"]),
    "text, then a call": ([{"role": "assistant", "content": "Já vejo."}, called("a"), result("a")], ["Já vejo."]),
    "a system message after a result": (
        [called("a"), result("a"), {"role": "system", "content": "Breve."}],
        ["Breve."],
    ),
    "a named user": ([{"role": "assistant", "content": "Sim?"}, user("Sou eu.") | {"name": "ana"}], ["Sou eu."]),
}


def shown(gateway):
    messages = gateway.fake.requests[-1].conversation.messages
    return "\n".join(m.text + "".join(call.function.arguments for call in m.tool_calls or ()) for m in messages)


@every_host
@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_is_fitted_and_keeps_its_meaning(gateway, model, name):
    history, texts = HISTORIES[name]
    gateway.fake.play([ANSWER])
    assert gateway.ask(model, [QUESTION, *history], tools=TOOLS).choices[0].message.content == ANSWER
    seen = shown(gateway)
    assert sorted(texts, key=seen.index) == texts


@every_host
def test_results_in_another_order_stay_with_their_calls(gateway, model):
    gateway.fake.play([ANSWER])
    gateway.ask(model, [QUESTION, called("a", "b"), result("b", "segundo"), result("a", "primeiro")], tools=TOOLS)
    _, said, *results = gateway.fake.requests[0].conversation.messages
    ids = [call.id for call in said.tool_calls]
    assert [m.text for m in sorted(results, key=lambda m: ids.index(m.tool_call_id))] == ["primeiro", "segundo"]


@every_host
def test_tool_history_needs_no_tools(gateway, model):
    gateway.fake.play([ANSWER])
    gateway.ask(model, [QUESTION, called("a"), result("a")])
    seen = gateway.fake.requests[0].conversation
    assert "enviado" in shown(gateway)
    assert not seen.tools or seen.choice == "none"


@every_host
def test_a_conversation_may_open_with_a_call(gateway, model):
    gateway.fake.play([ANSWER])
    gateway.ask(model, [{"role": "system", "content": "Seja breve."}, called("a"), result("a")], tools=TOOLS)
    assert "enviado" in shown(gateway)


@every_host
def test_an_image_in_a_result_reaches_the_model(gateway, model):
    gateway.fake.play([ANSWER])
    photo = [{"type": "text", "text": "a foto"}, {"type": "image_url", "image_url": {"url": PIXEL}}]
    gateway.ask(model, [QUESTION, called("a", "b"), result("a", photo), result("b")], tools=TOOLS)
    assert "a foto" in shown(gateway)
    assert PIXEL in repr(gateway.fake.requests[0].conversation.messages)


@pytest.mark.parametrize(
    ("history", "place"),
    [([result("lost")], r"messages\[1\]"), ([called("a", "lost"), result("a"), user("Alô?")], r"messages\[1\]")],
    ids=["a result with no call", "a call with no result"],
)
def test_an_unpaired_message_is_named_and_never_sent(gateway, history, place):
    with pytest.raises(openai.BadRequestError, match=place) as refused:
        gateway.ask("anthropic/claude-sonnet-4.5", [QUESTION, *history], tools=TOOLS)
    assert "lost" in refused.value.message
    assert gateway.fake.requests == []
