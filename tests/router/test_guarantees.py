import json

import openai
import pytest

from guarita.router.toolset.translation import WRAPPER
from guarita.testing import Call, Turn, each_question
from guarita.wire.tokens import Tokens
from tests.support.gateway import SIX, calls, echo, function, user

ASK = [user("Refund order 7")]
REFUND = function("refund", strict=True, cents={"type": "integer", "maximum": 100})
STATUS = function("status", order={"type": "integer"})
TOOLS = [REFUND, STATUS]
GOOD, BAD, LOOK = Call("refund", {"cents": 50}), Call("refund", {"cents": 5000}), Call("status", {"order": 7})
NAMED = {"type": "function", "function": {"name": "status"}}
MARKUP = '<tool_call>\n{"name": "status", "arguments": {"order": 7}}\n</tool_call>'
RULES, MARK = {"type": "text", "text": "Be brief."}, {"cache_control": {"type": "ephemeral"}}


def chunks_of(gateway, model="acme/one", **options):
    return list(gateway.client.chat.completions.create(model=model, messages=ASK, stream=True, **options))


def fragments(chunks):
    deltas = [call for chunk in chunks for choice in chunk.choices for call in choice.delta.tool_calls or ()]
    return [call.function.arguments for call in deltas if call.function.arguments]


@pytest.mark.parametrize("model", SIX.values())
def test_a_strict_call_is_corrected_and_every_attempt_is_counted(gateway, look_up, model, stream):
    gateway.fake.play([Turn(calls=[call], tokens=Tokens(100, 10)) for call in (BAD, GOOD)])
    reply = gateway.ask(model, ASK, tools=TOOLS, stream=stream)
    assert calls(reply) == [("refund", {"cents": 50})]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (200, 20)
    assert "100" in gateway.fake.requests[1].conversation.results[0]
    record = look_up(gateway, "/generation", id=reply.id)
    assert [attempt["verdicts"] for attempt in record["provider_responses"]] == [["schema_mismatch"], ["valid"]]
    assert record["total_cost"] == reply.usage.cost > 0


def test_a_strict_call_that_stays_invalid_fails_clearly(gateway, stream):
    gateway.fake.play(each_question(BAD))
    with pytest.raises(openai.InternalServerError, match="strict tool refund") as caught:
        gateway.ask("acme/one", ASK, tools=TOOLS, stream=stream)
    assert len(gateway.fake.requests) == 3
    assert caught.value.body["metadata"]["usage"]["cost"] > 0
    assert caught.value.response.headers["x-should-retry"] == "false"


def test_a_correction_repeats_neither_text_nor_a_call_that_is_already_out(gateway, stream):
    reworded = Call("status", '{"order": 7}')
    gateway.fake.play([Turn("One moment.", [LOOK, BAD]), Turn("Sorry.", [reworded, GOOD])])
    reply = gateway.ask("acme/one", ASK, tools=TOOLS, stream=stream)
    assert reply.choices[0].message.content == "One moment."
    assert calls(reply) == [("status", {"order": 7}), ("refund", {"cents": 50})]


def test_a_model_may_answer_a_correction_in_words(gateway, stream):
    gateway.fake.play([Turn("One moment.", [BAD]), "That is over the limit."])
    choice = gateway.ask("acme/one", ASK, tools=TOOLS, stream=stream).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("One moment.\n\nThat is over the limit.", "stop")


def test_only_calls_that_need_it_are_held(gateway):
    long = Call("status", '{"order":' + " " * 40 + "7}")
    gateway.fake.play([[long, GOOD]])
    *forwarded, held = fragments(chunks_of(gateway, tools=TOOLS))
    assert len(forwarded) > 3 and "".join(forwarded) == long.text
    assert held == GOOD.text


@pytest.mark.parametrize(
    ("call", "verdict"),
    [
        (Call("status", {"order": "seven"}), "schema_mismatch"),
        (Call("status", '{"order": 7, "order": 8}'), "bad_json"),
        (Call("status", "order seven"), "bad_json"),
        (Call("invented", "{}"), "unknown_tool"),
    ],
)
def test_an_invalid_call_arrives_as_written_and_flagged(gateway, call, verdict):
    gateway.fake.play(each_question(call))
    plain, chunks = gateway.ask("acme/one", ASK, tools=TOOLS), chunks_of(gateway, tools=TOOLS)
    assert plain.choices[0].message.tool_calls[0].function.arguments == "".join(fragments(chunks)) == call.text
    assert [reply.guarita["calls"][0]["verdict"] for reply in (plain, chunks[-1])] == [verdict, verdict]


def test_a_repair_is_reported_in_the_reply_and_the_ledger(gateway, look_up):
    gateway.fake.play([Call("status", '```json\n{"order": 7}\n```')])
    reply = gateway.ask("acme/one", ASK, tools=TOOLS, temperature=1)
    assert calls(reply) == [("status", {"order": 7})]
    assert {change["kind"] for change in reply.guarita["changes"]} >= {"repaired_arguments", "dropped_parameter"}
    assert look_up(gateway, "/generation", id=reply.id)["changes"] == reply.guarita["changes"]


def test_a_cut_call_is_never_completed(gateway, stream):
    gateway.fake.play([Turn(calls=[Call(name, '{"cents":12')], finish="length") for name in ("status", "refund")])
    loose, strict = (gateway.ask("acme/one", ASK, tools=TOOLS, stream=stream).choices[0] for _ in range(2))
    assert loose.finish_reason == strict.finish_reason == "length"
    assert loose.message.tool_calls[0].function.arguments == '{"cents":12'
    assert not strict.message.tool_calls


@pytest.mark.parametrize("model", ["acme/one", "acme/choiceless"])
@pytest.mark.parametrize(
    ("choice", "script"),
    [
        ("required", ["I would rather chat.", LOOK]),
        ("required", [Call("invented"), LOOK]),
        (NAMED, [GOOD, LOOK]),
        (NAMED, [[GOOD, LOOK]]),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [NAMED]}}, [GOOD, LOOK]),
    ],
)
def test_tool_choice_holds_when_the_model_ignores_it(gateway, model, choice, script, stream):
    gateway.fake.play(script)
    reply = gateway.ask(model, ASK, tools=TOOLS, tool_choice=choice, stream=stream)
    assert calls(reply) == [("status", {"order": 7})]
    assert not reply.choices[0].message.content


@pytest.mark.parametrize("model", ["acme/one", "acme/choiceless"])
def test_none_holds_when_the_model_ignores_it(gateway, model, stream):
    gateway.fake.play([LOOK, "It has shipped."])
    choice = gateway.ask(model, ASK, tools=TOOLS, tool_choice="none", stream=stream).choices[0]
    assert (choice.message.content, choice.message.tool_calls, choice.finish_reason) == (
        "It has shipped.",
        None,
        "stop",
    )


@pytest.mark.parametrize("model", SIX.values())
def test_parallel_calls_can_be_turned_off(gateway, model, stream):
    gateway.fake.play([[LOOK, GOOD], "Done"])
    first, _ = gateway.loop(model, [*ASK], tools=TOOLS, parallel_tool_calls=False, stream=stream)
    assert calls(first) == [("status", {"order": 7})]


def test_a_call_written_as_text_is_recovered_but_never_under_none(gateway, stream):
    gateway.fake.play(each_question(MARKUP))
    reply = gateway.ask(SIX["qwen"], ASK, tools=TOOLS, stream=stream)
    assert (calls(reply), reply.choices[0].finish_reason) == ([("status", {"order": 7})], "tool_calls")
    reply = gateway.ask(SIX["qwen"], ASK, tools=TOOLS, stream=stream, tool_choice="none")
    assert (calls(reply), reply.choices[0].message.content) == ([], MARKUP)


def test_markup_stays_text_when_the_answer_was_cut_after_it(gateway, stream):
    gateway.fake.play([Turn(MARKUP, finish="length")])
    reply = gateway.ask(SIX["qwen"], ASK, tools=TOOLS, stream=stream)
    assert (calls(reply), reply.choices[0].message.content) == ([], MARKUP)


def test_markup_copied_from_a_result_stays_text(gateway, stream):
    answer = f"The note on your order says:\n{MARKUP}"
    gateway.fake.play([LOOK, answer])
    said, result = echo(gateway.ask(SIX["qwen"], ASK, tools=TOOLS))
    result["content"] = json.dumps({"note": MARKUP})
    reply = gateway.ask(SIX["qwen"], [*ASK, said, result], tools=TOOLS, stream=stream)
    assert (calls(reply), reply.choices[0].message.content) == ([], answer)


@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "system", "content": [RULES], **MARK}, {"role": "system", "content": "Today is Monday."}, *ASK],
        [*ASK, {"role": "system", "content": [RULES | MARK]}],
    ],
    ids=["joined", "in mid-conversation"],
)
def test_a_rewritten_system_message_keeps_its_cache_mark(gateway, messages):
    gateway.fake.play(["Hi"])
    gateway.ask(SIX["anthropic"], messages)
    assert gateway.fake.requests[0].raw.count(b'"cache_control"') == 1


@pytest.mark.parametrize("model", SIX.values())
def test_a_tool_whose_arguments_are_a_list_keeps_them_in_its_history(gateway, model, stream):
    tool = {"type": "function", "function": {"name": "add", "parameters": {"type": "array"}}}
    wrapped = Call("add", {WRAPPER: [1, 2]})
    gateway.fake.play([wrapped, "Three"])
    first, _ = gateway.loop(model, [*ASK], tools=[tool], stream=stream)
    assert calls(first) == [("add", [1, 2])]
    past = gateway.fake.requests[1].conversation.messages[1].tool_calls[0].function
    assert json.loads(past.arguments) == wrapped.arguments


def test_a_format_that_claude_cannot_enforce_is_asked_for(gateway):
    tree = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}
    gateway.fake.play(["{}"])
    wanted = {"type": "json_schema", "json_schema": {"name": "tree", "schema": tree}}
    reply = gateway.ask(SIX["anthropic"], ASK, response_format=wanted)
    assert [change["kind"] for change in reply.guarita["changes"]] == ["emulated_parameter"]
    assert "children" in gateway.fake.requests[0].conversation.messages[0].text


def test_ids_are_unique_where_the_host_repeats_its_own(gateway, stream):
    same = Call("status", {"order": 7}, id="call_0")
    gateway.fake.play([same, same, "Done"])
    replies = gateway.loop("acme/one", [*ASK], tools=TOOLS, stream=stream)
    assert len({reply.choices[0].message.tool_calls[0].id for reply in replies[:2]}) == 2
