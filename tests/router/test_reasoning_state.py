import sqlite3
import time

import openai
import pytest
from anyio.from_thread import start_blocking_portal
from msgspec.structs import replace

from guarita.accounts import create_key
from guarita.router.ids import new_turn
from guarita.router.state import TurnState, recall
from guarita.router.vault import Vault
from guarita.server import serving
from guarita.store.database import Database
from guarita.testing import Call, Turn
from guarita.wire.messages import FunctionCall, Message, ReasoningDetail, ToolCall
from tests.support.gateway import SIX, calls, echo, function, user

THOUGHT = "The customer sounds impatient"
LOOK = Turn("One moment.", [Call("status", {"order": 7})], reasoning=THOUGHT)
OPTIONS = {"tools": [function("status", strict=True, order={"type": "integer"})], "reasoning_effort": "high"}
CLAUDE = SIX["anthropic"]
BOUND = "anthropic/claude-sonnet-5.5"  # It signs everything that came before its thinking.
LOOSE = function("status", order={"type": "integer"})
JSON = {"type": "json_object"}


def signature_of(reply):
    return reply.choices[0].message.reasoning_details[0]["data"]


def opened(gateway, model=CLAUDE, script=(LOOK, "Done"), **options):
    gateway.fake.play(list(script))
    messages = [user("Where is order 7?")]
    return messages + echo(gateway.ask(model, messages, **OPTIONS, **options), bare=True)


def thought_was_sent(gateway):
    return THOUGHT.encode() in gateway.fake.requests[-1].raw


def lost(reply):
    return "lost_reasoning" in [change["kind"] for change in reply.guarita["changes"]]


def test_another_process_finds_the_state_and_the_database_does_not_show_it(gateway, stream):
    messages = opened(gateway, stream=stream)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(serving(gateway.config)) as url,
        openai.OpenAI(base_url=url, api_key=gateway.key) as client,
    ):
        reply = client.chat.completions.create(model=CLAUDE, messages=messages, extra_body=OPTIONS)
    assert thought_was_sent(gateway) and not lost(reply)
    with sqlite3.connect(gateway.config.database.removeprefix("sqlite:///")) as stored:
        dump = "\n".join(stored.iterdump())
    for secret in (THOUGHT, THOUGHT.encode().hex().upper(), messages[1]["tool_calls"][0]["id"], "order 7"):
        assert secret not in dump


def test_another_key_gets_none_of_it_and_is_told(gateway):
    messages = opened(gateway)
    with Database(gateway.config.database) as database:
        stranger = gateway.client.with_options(api_key=create_key(database, "stranger"))
    reply = stranger.chat.completions.create(model=CLAUDE, messages=messages, extra_body=OPTIONS)
    assert not thought_was_sent(gateway)
    assert "reasoning" in [change["where"] for change in reply.guarita["changes"]]


@pytest.mark.parametrize("model", [SIX["deepseek"], SIX["google"], "anthropic/claude-opus-4.5"])
def test_it_goes_back_only_to_the_endpoint_that_issued_it(gateway, model):
    gateway.fake.play([LOOK, "Done"])
    messages = [user("Where is order 7?")]
    messages += echo(gateway.ask(CLAUDE, messages, **OPTIONS))
    gateway.ask(model, messages, **OPTIONS)
    assert not thought_was_sent(gateway)


def test_a_client_that_drops_the_text_too_gets_the_same_request(gateway):
    messages = opened(gateway, script=[LOOK, "Done", "Done"])
    gateway.ask(CLAUDE, messages, **OPTIONS)
    messages[1]["content"] = None
    gateway.ask(CLAUDE, messages, **OPTIONS)
    assert gateway.fake.requests[1].raw == gateway.fake.requests[2].raw


def test_a_question_straight_after_a_result_continues_a_turn_that_has_no_state(gateway):
    messages = opened(gateway, SIX["deepseek"])
    assert gateway.ask(CLAUDE, [*messages, user("Well?")], **OPTIONS).choices[0].message.content == "Done"
    assert not gateway.fake.refusals


def test_excluded_reasoning_is_hidden_but_kept(gateway):
    gateway.fake.play([LOOK, "Done"])
    first, _ = gateway.loop(CLAUDE, [user("Where is order 7?")], **OPTIONS, reasoning={"exclude": True})
    assert THOUGHT not in first.model_dump_json() and thought_was_sent(gateway)


def test_deepseeks_own_reasoning_content_is_honoured(gateway):
    gateway.fake.play(["Done"])
    call = {"id": "call_00_a", "type": "function", "function": {"name": "status", "arguments": '{"order":7}'}}
    said = {"role": "assistant", "tool_calls": [call], "reasoning_content": THOUGHT}
    result = {"role": "tool", "tool_call_id": "call_00_a", "content": "shipped"}
    gateway.ask(SIX["deepseek"], [user("Where is order 7?"), said, result], **OPTIONS)
    assert thought_was_sent(gateway)


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ([LOOK, "Done"], {"tool_choice": "required"}),
        ([Turn(calls=[Call("status", {"order": "x"})], reasoning="Hm"), LOOK, "Done"], {}),
    ],
    ids=["an instruction", "a correction"],
)
def test_signed_thinking_survives_what_the_gateway_added(gateway, script, options, stream):
    messages = opened(gateway, BOUND, script, stream=stream, **options)
    assert not lost(gateway.ask(BOUND, messages, **OPTIONS))
    assert thought_was_sent(gateway) and not gateway.fake.refusals


def test_an_edited_conversation_goes_on_and_is_refused_only_once(gateway):
    messages = opened(gateway, BOUND, [LOOK, LOOK, "Done"])
    messages.insert(0, {"role": "system", "content": "Today is Monday."})
    second = gateway.ask(BOUND, messages, **OPTIONS)
    assert calls(second) and lost(second)
    gateway.ask(BOUND, messages + echo(second, bare=True), **OPTIONS)
    assert len(gateway.fake.refusals) == 1 and thought_was_sent(gateway)


def test_state_is_kept_for_a_model_that_was_not_known_to_reason(gateway, stream):
    gateway.fake.play([LOOK, "Done"])
    messages = [user("Where is order 7?")]
    first = gateway.ask("acme/regions", messages, tools=[LOOSE], stream=stream)
    gateway.ask("acme/regions", messages + echo(first, bare=True), tools=[LOOSE])
    assert signature_of(first).encode() in gateway.fake.requests[1].raw


def test_a_turn_in_which_the_model_did_not_reason_has_lost_nothing(gateway, stream):
    gateway.fake.play([Call("status", {"order": 7}), "Done"])
    first, second = gateway.loop("acme/one", [user("Where is order 7?")], **OPTIONS, bare=True, stream=stream)
    record = gateway.client.get(f"/generation?id={second.id}", cast_to=object)["data"]
    assert not getattr(first.choices[0].message, "reasoning_details", None)
    assert "lost_reasoning" not in [change["kind"] for change in record["changes"]]


@pytest.mark.parametrize(
    ("model", "options"),
    [("anthropic/claude-haiku-5.5", {"tool_choice": "required"}), (SIX["deepseek"], {"tool_choice": "required"})],
    ids=["the model skipped it", "it was turned off"],
)
def test_another_process_knows_that_a_turn_had_no_reasoning(gateway, model, options, stream):
    gateway.fake.play([Call("status", {"order": 7}), "Done"])
    messages = [user("Where is order 7?")]
    messages += echo(gateway.ask(model, messages, tools=[LOOSE], stream=stream, **options), bare=True)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(serving(gateway.config)) as url,
        openai.OpenAI(base_url=url, api_key=gateway.key) as client,
    ):
        assert not lost(client.chat.completions.create(model=model, messages=messages, tools=[LOOSE]))


def test_a_corrected_reply_without_reasoning_has_lost_nothing(gateway):
    gateway.fake.play([Call("status", {"order": "x"}), Call("status", {"order": 7}), "Done"])
    assert not any(map(lost, gateway.loop("acme/one", [user("Where is order 7?")], **OPTIONS, bare=True)))


@pytest.mark.parametrize("model", [*SIX.values(), BOUND])
def test_a_client_that_splits_text_from_calls_gets_the_same_request(gateway, model):
    question, said, result = opened(gateway, model, [LOOK, "Done", "Done"])
    gateway.ask(model, [question, said, result], **OPTIONS)
    apart = [{"role": "assistant", "content": said["content"]}, said | {"content": None}]
    gateway.ask(model, [question, *apart, result], **OPTIONS)
    assert gateway.fake.requests[1].raw == gateway.fake.requests[2].raw


def test_thinking_that_an_added_message_displaces_does_not_lock_the_conversation(gateway):
    messages = opened(gateway, BOUND)
    messages.insert(1, {"role": "assistant", "content": "Hello!"})
    assert lost(gateway.ask(BOUND, messages, **OPTIONS))


def test_thinking_sent_back_without_its_signature_does_not_lock_the_conversation(gateway):
    messages = opened(gateway)
    messages[1]["reasoning_details"] = [{"type": "reasoning.text", "format": "anthropic-claude-v1", "text": THOUGHT}]
    assert lost(gateway.ask(CLAUDE, messages, **OPTIONS))


def test_state_without_its_origin_still_goes_to_no_other_endpoint(gateway):
    gateway.fake.play([LOOK, "Done"])
    messages = [user("Where is order 7?")]
    first = gateway.ask("acme/regions", messages, tools=[LOOSE])
    messages += echo(first)
    for detail in messages[1]["reasoning_details"]:
        del detail["origin"]
    gateway.ask("acme/regions", messages, tools=[LOOSE], provider={"only": ["west"]})
    assert signature_of(first).encode() not in gateway.fake.requests[1].raw and not gateway.fake.refusals


@pytest.mark.parametrize("formats", [(None, JSON, JSON, None), (JSON, JSON, None, JSON)], ids=["added", "removed"])
@pytest.mark.parametrize("bare", [False, True])
def test_signed_thinking_survives_a_change_of_an_emulated_format(gateway, formats, bare):
    gateway.fake.play([LOOK, LOOK, Turn("{}", reasoning="Hm"), "Bye"])
    messages = [user("Where is order 7?")]
    for wanted in formats:
        reply = gateway.ask(BOUND, messages, **OPTIONS, response_format=wanted)
        messages += echo(reply, bare=bare) + ([] if calls(reply) else [user("Thanks")])
        assert not lost(reply) and not gateway.fake.refusals
        told = [message.text for message in gateway.fake.requests[-1].conversation.messages if "JSON" in message.text]
        assert not wanted or any("write one JSON object" in text for text in told)
    assert thought_was_sent(gateway)


def test_a_refusal_is_remembered_even_if_the_next_turn_has_no_reasoning(gateway):
    state = TurnState("a@b", [], fresh=True)
    endpoint = replace(gateway.config.catalog.require(BOUND).endpoints[0], tag="a@b")
    thought = Message("assistant", "Hi", reasoning_details=[ReasoningDetail("reasoning.text", origin="a@b")])
    turn = new_turn(endpoint, saved=True)
    called = Message("assistant", None, [ToolCall(f"{turn}0", FunctionCall("status"))])
    before, _, after = recall([thought, called, thought], {turn: state}, endpoint)
    assert not before.reasoning_details and after.reasoning_details


async def test_state_is_shared_and_expires(database_url, monkeypatch):
    state = TurnState("a@b", [ReasoningDetail("reasoning.text", text="ação")], "text")
    with Database(database_url) as database:
        database.migrate()
        assert await Vault(database, hours=1).save(b"secret", "turn", state)
        other = Vault(database, hours=1)
        assert await other.load(b"secret", ["turn", "unknown"]) == {"turn": state}
        assert await other.load(b"another", ["turn"]) == {}
        later = time.time() + 3601
        monkeypatch.setattr(time, "time", lambda: later)
        assert await other.load(b"secret", ["turn"]) == {}
