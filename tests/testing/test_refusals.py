"""One synthetic request for each kind of refusal. Each differs from an accepted one only by its fault."""

import pytest

from guarita.testing import Call, Turn
from guarita.testing.refusals import Received, Refusal, check
from guarita.testing.replies import anthropic, gemini, responses
from guarita.testing.replies.base import Answer

USER = {"role": "user", "content": "Olá"}
OBJECT = {"type": "object", "properties": {"id": {"type": "string"}}}
CLOSED = OBJECT | {"additionalProperties": False, "required": ["id"]}
TREE = CLOSED | {"properties": {"id": {"$ref": "#"}}}


def chat(provider, model, tool=(), **more):
    function = {"name": "status", "parameters": OBJECT, **dict(tool)}
    body = {"model": model, "messages": [USER], "tools": [{"type": "function", "function": function}]}
    return Received(provider, "openai-chat", model, body | more, issuer="a")


def called(id="abc123XYZ", arguments="{}", **more):
    call = {"id": id, "type": "function", "function": {"name": "status", "arguments": arguments}}
    result = {"role": "tool", "tool_call_id": id, "content": "ok"}
    return [USER, {"role": "assistant", "tool_calls": [call], **more}, result]


def respond(model="gpt-5.5", **more):
    body = {"model": model, "input": [USER], "store": False}
    return Received("openai", "openai-responses", model, body | more, issuer="a")


def claude(model="claude-sonnet-4-5", tool=(), version="2023-06-01", **more):
    body = {"model": model, "max_tokens": 4000, "messages": [USER]}
    body["tools"] = [{"name": "status", "input_schema": OBJECT, **dict(tool)}]
    return Received("anthropic", "anthropic", model, body | more, headers={"anthropic-version": version}, issuer="a")


def google(model="gemini-3-flash-preview", tool=(), **more):
    body = {"contents": [{"role": "user", "parts": [{"text": "Olá"}]}]}
    body["tools"] = [{"functionDeclarations": [{"name": "status", **dict(tool)}]}]
    return Received("google", "gemini", model, body | more, issuer="a")


BUDGET = {"type": "enabled", "budget_tokens": 1024}
ACCEPTED = [
    chat("openai", "gpt-4o", {"strict": True, "parameters": TREE}, messages=called("a" * 40), max_tokens=9),
    chat("openai", "gpt-5.6-sol", reasoning_effort="none", temperature=0.2),
    chat("mistral", "mistral-small-latest", messages=called(), tool_choice="any"),
    chat("deepseek", "deepseek-flash", messages=called(reasoning_content="")),
    chat("deepseek", "deepseek-flash", messages=called(), thinking={"type": "disabled"}, tool_choice="required"),
    chat("qwen", "qwen3.5-plus", messages=called()),
    claude(tool={"strict": True, "input_schema": CLOSED}, temperature=0.5),
    claude("claude-opus-4-6", thinking={"type": "adaptive"}, tool_choice={"type": "any"}),
    google(tool={"parametersJsonSchema": TREE}),
]
REFUSED = [
    (chat("openai", "gpt-4o", {"name": "files.read"}), "does not match"),
    (chat("openai", "gpt-4o", {"strict": True}), "additionalProperties"),
    (chat("openai", "gpt-4o", {"strict": True, "parameters": CLOSED | {"required": []}}), "every property"),
    (chat("openai", "gpt-4o", messages=called("a" * 41)), "1,40"),
    (chat("openai", "gpt-4o", messages=called()[:2]), "did not have response"),
    (chat("openai", "gpt-4o", messages=called()[::2]), "preceding call"),
    (chat("openai", "gpt-5-mini", max_tokens=9), "max_completion_tokens"),
    (chat("openai", "gpt-5-mini", temperature=0.2), "temperature"),
    (chat("openai", "gpt-5.6-sol"), "/v1/responses"),
    (chat("openai", "gpt-6-astra", reasoning_effort="none"), "reasoning_effort"),
    (chat("mistral", "mistral-small-latest", seed=1), "Extra inputs"),
    (chat("mistral", "mistral-small-latest", messages=called(reasoning_content="")), "Extra inputs"),
    (chat("mistral", "mistral-small-latest", messages=called("call_1")), "9"),
    (chat("mistral", "mistral-small-latest", messages=[*called(), USER]), "after role 'tool'"),
    (chat("deepseek", "deepseek-flash", tool_choice="required"), "Thinking mode"),
    (chat("deepseek", "deepseek-flash", messages=called()), "reasoning_content"),
    (chat("deepseek", "deepseek-flash", response_format={"type": "json_schema"}), "response_format"),
    (chat("qwen", "qwen3-max", {"name": "search"}), "search"),
    (chat("qwen", "qwen3-max", messages=called(arguments="")), "JSON format"),
    (chat("qwen", "qwen3-32b"), "non-streaming"),
    (respond(reasoning={"effort": "minimal"}), "minimal"),
    (respond(stop="x"), "Unknown parameter"),
    (claude("claude-sonnet-4.5"), "model: "),
    (claude(max_tokens=64_001), "max_tokens"),
    (claude(version="2026-10-21", temperature=1), "temperature"),
    (claude(temperature=0.5, top_p=0.5), "both"),
    (claude(thinking=BUDGET, tool_choice={"type": "any"}), "forces tool use"),
    (claude("claude-opus-4-7", thinking=BUDGET), "thinking.type"),
    (claude("claude-opus-5-5", tool_choice={"type": "any"}), "tool_choice"),
    (claude("claude-opus-4-6", messages=[USER, {"role": "assistant", "content": "A"}]), "prefill"),
    (claude(tool={"input_schema": OBJECT | {"anyOf": [{}]}}), "top level"),
    (claude(tool={"input_schema": OBJECT | {"properties": {"preço": {}}}}), "does not match"),
    (claude(tool={"input_schema": OBJECT | {"required": "id"}}), "2020-12"),
    (claude(tool={"strict": True, "input_schema": TREE}), "recursive"),
    (google(tool={"name": "1st"}), "does not match"),
    (google(tool={"parameters": CLOSED}), "additionalProperties"),
    (google(generationConfig={"presencePenalty": 1}), "Penalty"),
    (google("gemini-2.5-pro", generationConfig={"thinkingConfig": {"thinkingBudget": 0}}), "Budget 0"),
    (google("gemini-3.8-flash", generationConfig={"thinkingConfig": {"thinkingLevel": "MINIMAL"}}), "MINIMAL"),
    (google(contents="Olá"), "wrong type"),
]


def test_the_requests_that_the_refused_ones_vary_are_accepted():
    assert [refusal(request) for request in ACCEPTED] == [""] * len(ACCEPTED)


@pytest.mark.parametrize(("request_", "reason"), REFUSED, ids=[f"{r.model}: {reason}" for r, reason in REFUSED])
def test_a_request_is_refused_for_its_fault(request_, reason):
    assert reason in refusal(request_)


def refusal(request):
    try:
        check(request)
    except Refusal as refused:
        return refused.message
    return ""


def reply_to(request, writer):
    check(request)
    return writer.plain(request, Answer.to(request, Turn(calls=[Call("status", id="a")])))


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-opus-5-5"])
def test_claude_wants_its_thinking_back_unchanged(model):
    bound = model == "claude-opus-5-5"
    options = {} if bound else {"thinking": BUDGET}
    thinking, call = reply_to(claude(model, **options), anthropic)["content"]
    call["input"] = {}

    def after(*blocks, **more):
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}]}
        messages = [USER, {"role": "assistant", "content": list(blocks)}, result]
        return refusal(claude(model, messages=messages, **options, **more))

    assert after(thinking, call) == ""
    assert "signature" in after(thinking | {"thinking": "Edited"}, call)
    assert "moved" in after(call, thinking)
    assert ("must start with a thinking block" in after(call)) != bound
    assert ("bound to a different conversation" in after(thinking, call, system="New")) == bound


def test_gemini_wants_its_own_signature_on_the_current_turn():
    [user] = google().body["contents"]
    signature = reply_to(google(), gemini)["candidates"][0]["content"]["parts"][0]["thoughtSignature"]

    def after(signed, *later, issuer="a"):
        call = {"role": "model", "parts": [{"functionCall": {"name": "status"}, **signed}]}
        result = {"role": "user", "parts": [{"functionResponse": {"name": "status", "response": {}}}]}
        request = google(contents=[user, call, result, *later])
        request.issuer = issuer
        return refusal(request)

    assert after({"thoughtSignature": signature}) == ""
    assert after({"thoughtSignature": "skip_thought_signature_validator"}) == ""
    assert "Corrupted" in after({"thoughtSignature": signature}, issuer="b")
    assert "missing a thought_signature" in after({})
    assert after({}, user) == ""


def test_responses_wants_reasoning_and_its_items_together():
    reasoning, call = reply_to(respond(), responses)["output"]
    bare = {key: value for key, value in call.items() if key != "id"}

    def after(*items):
        return refusal(respond(input=[USER, *items, {"type": "function_call_output", "call_id": "a", "output": ""}]))

    assert after(reasoning, call) == after(bare) == ""
    assert "required 'reasoning' item" in after(call)
    assert "required following item" in after(reasoning, bare)
    assert "could not be verified" in after(reasoning | {"encrypted_content": "gAAAAA=="}, call)
