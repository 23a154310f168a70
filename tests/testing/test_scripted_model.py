import pytest
from msgspec import Raw

from guarita.testing import Call, ScriptedModel, ScriptEnded, Tokens, Turn, each_question
from guarita.wire.events import ArgumentsDelta, CallStart, ReasoningDelta, TextDelta
from guarita.wire.messages import Message
from guarita.wire.request import ChatRequest


def ask(*more, **options):
    return ChatRequest([Message("user", "Onde está o pedido?"), *more], **options)


async def test_a_list_is_played_in_order_and_then_ends():
    model = ScriptedModel([Call("status", {"id": "ç"}), "Enviado."])
    first, second = await model.generate(ask()), await model.generate(ask())
    assert (first.finish_reason, first.message.tool_calls[0].function.arguments) == ("tool_calls", '{"id":"ç"}')
    assert (second.finish_reason, second.message.content) == ("stop", "Enviado.")
    with pytest.raises(ScriptEnded, match="turn 3"):
        await model.generate(ask())


async def test_a_cut_call_arrives_as_written():
    turn = Turn(calls=[Call("pay", '{"cents":12', id="a")], finish="length", tokens=Tokens(5, 7))
    reply = await ScriptedModel([turn]).generate(ask())
    [call] = reply.message.tool_calls
    assert (call.id, call.function.arguments, reply.finish_reason) == ("a", '{"cents":12', "length")
    assert reply.generation.tokens == Tokens(5, 7)


async def test_a_function_sees_the_conversation():
    model = ScriptedModel(lambda seen: f"{seen.question} {seen.step} {seen.results} {seen.tools}")
    tools = Raw(b'[{"type":"function","function":{"name":"status"}}]')
    reply = await model.generate(ask(Message("assistant"), Message("tool", "ok"), tools=tools))
    assert reply.message.content == "Onde está o pedido? 1 ['ok'] ['status']"


async def test_each_question_starts_over():
    model = ScriptedModel(each_question("one", "two"))
    answered = Message("assistant", "one")
    requests = [ask(), ask(answered), ask(answered, answered), ask(answered, Message("user", "More"))]
    assert [(await model.generate(request)).message.content for request in requests] == ["one", "two", "two", "one"]


async def test_streamed_events_add_up_to_the_reply():
    events = []

    async def emit(batch):
        events.extend(batch)

    turn = Turn("Vou verificar agora.", [Call("a"), Call("b", {"long": "x" * 20})], reasoning="Two look-ups.")
    reply = await ScriptedModel([turn]).generate(ask(), emit)
    assert "".join(e.text for e in events if isinstance(e, TextDelta)) == turn.text
    assert "".join(e.text for e in events if isinstance(e, ReasoningDelta)) == turn.reasoning
    assert [e.id for e in events if isinstance(e, CallStart)] == [call.id for call in reply.message.tool_calls]
    assert "".join(e.text for e in events if isinstance(e, ArgumentsDelta) and e.index == 1) == turn.calls[1].text


async def test_requests_are_recorded_as_they_were_sent():
    model, request = ScriptedModel([ConnectionError("down")]), ask()
    with pytest.raises(ConnectionError):
        await model.generate(request)
    request.messages.append(Message("user", "Later"))
    assert len(model.requests[0].messages) == 1


def test_a_bare_turn_is_not_taken_for_a_script():
    with pytest.raises(TypeError, match="list of turns"):
        ScriptedModel("Hello")
