"""What each writer makes of a prompt. The conversations are synthetic."""

import copy

import msgspec
import pytest
from msgspec import Raw

from guarita.dialects import DIALECTS
from guarita.dialects.base import Thinking
from guarita.wire.errors import GatewayError
from guarita.wire.messages import CacheControl, Message
from guarita.wire.request import ChatRequest, JsonSchema, ResponseFormat
from tests.dialects.harness import ALL, CHAT, CLAUDE, GEMINI, RESPONSES, endpoint, write, write_bytes
from tests.support.toolsets import fit_request

OPENAI = endpoint("openai-chat", "openai", "gpt-4.1")
MISTRAL = endpoint("openai-chat", "mistral", "mistral-small-latest")
DEEPSEEK = endpoint("openai-chat", "deepseek", "deepseek-flash")
QWEN = endpoint("openai-chat", "qwen", "qwen3.8-max")
OPENROUTER = endpoint("openai-chat", "openrouter", "anthropic/claude-sonnet-4.5")
SONNET = endpoint("anthropic", None, "claude-sonnet-5-5")

HELLO = [{"role": "user", "content": "Hi"}]
MARK = {"type": "ephemeral", "ttl": "1h"}
SCHEMA = {"type": "object", "properties": {}}
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}, "cache_control": MARK}]
INLINE, LINK = "data:image/png;base64,AAAA", "https://example.com/cat.WEBP?size=2"


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def called(arguments="{}", result="ok"):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": arguments}}
    return [
        *HELLO,
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "name": "f", "content": result},
    ]


def added(place, **options):
    """What the options add to the body."""
    base = write(place, HELLO, TOOLS)
    return {key: value for key, value in write(place, HELLO, TOOLS, **options).items() if base.get(key) != value}


@pytest.mark.parametrize(
    ("dialect", "path", "header"),
    [
        ("openai-chat", "/chat/completions", "authorization"),
        ("openai-responses", "/responses", "authorization"),
        ("anthropic", "/messages", "x-api-key"),
        ("gemini", "/models/a%2Fb:streamGenerateContent?alt=sse", "x-goog-api-key"),
    ],
)
def test_key_goes_in_a_header_if_there_is_one(dialect, path, header):
    place = endpoint(dialect, model="a/b")
    assert DIALECTS[dialect].url(place, True) == place.provider.base_url + path
    assert DIALECTS[dialect].headers(place)[header].endswith("secret")
    assert header not in DIALECTS[dialect].headers(endpoint(dialect, key=None))


@pytest.mark.parametrize("dialect", ALL)
def test_numbers_in_past_arguments_survive(dialect):
    numbers = "[1.10,123456789012345678901234567890,1e400,-0.0]"
    assert numbers.encode() in write_bytes(ALL[dialect], called(f'{{"n":{numbers}}}'))


@pytest.mark.parametrize("dialect", ALL)
def test_tool_options_need_tools(dialect):
    assert write(ALL[dialect], HELLO, choice="none", parallel=False) == write(ALL[dialect], HELLO)


@pytest.mark.parametrize("dialect", ALL)
def test_broken_unicode_is_a_400(dialect):
    with pytest.raises(GatewayError, match="Unicode"):
        write(ALL[dialect], [Message("user", "\ud83d")])


def calling(**config):
    return {"toolConfig": {"functionCallingConfig": config}}


NAMED = {"choice": "named", "chosen": "f"}
JSON = {"response_format": ResponseFormat("json_schema", JsonSchema("out", schema=Raw(b'{"type":"object"}')))}
OUT = {"type": "object"}
ON, OFF = {"thinking": Thinking("high", 2048, "auto")}, {"thinking": Thinking("none", 0)}
SETTINGS = {"settings": {"top_p": 0.5, "seed": 1, "stop": ["x"], "user": "u"}, "max_tokens": 50, "stream": True}


@pytest.mark.parametrize(
    ("place", "options", "fields"),
    [
        (CHAT, NAMED, {"tool_choice": {"type": "function", "function": {"name": "f"}}}),
        (CHAT, {"choice": "required", "parallel": False}, {"tool_choice": "required", "parallel_tool_calls": False}),
        (
            RESPONSES,
            NAMED | {"parallel": True},
            {"tool_choice": {"type": "function", "name": "f"}, "parallel_tool_calls": True},
        ),
        (CLAUDE, NAMED, {"tool_choice": {"type": "tool", "name": "f"}}),
        (CLAUDE, {"parallel": False}, {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}),
        (CLAUDE, {"choice": "none", "parallel": False}, {"tool_choice": {"type": "none"}}),
        (GEMINI, NAMED | {"strict": True}, calling(mode="ANY", allowedFunctionNames=["f"])),
        (GEMINI, {"strict": True}, calling(mode="VALIDATED")),
        (GEMINI, {"choice": "none"}, calling(mode="NONE")),
        (CHAT, ON, {"reasoning_effort": "high"}),
        (DEEPSEEK, ON, {"thinking": {"type": "enabled"}, "reasoning_effort": "high"}),
        (DEEPSEEK, OFF, {"thinking": {"type": "disabled"}}),
        (QWEN, ON, {"enable_thinking": True, "thinking_budget": 2048}),
        (QWEN, OFF, {"enable_thinking": False}),
        (OPENROUTER, OFF, {"reasoning": {"effort": "none"}}),
        (RESPONSES, ON, {"reasoning": {"effort": "high", "summary": "auto"}}),
        (CLAUDE, ON, {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        (CLAUDE, OFF, {"thinking": {"type": "disabled"}}),
        (SONNET, OFF, {"thinking": {"type": "between_tools"}}),
        (
            SONNET,
            ON | JSON,
            {
                "thinking": {"type": "adaptive", "display": "summarized"},
                "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": OUT}},
            },
        ),
        (GEMINI, ON, {"generationConfig": {"thinkingConfig": {"thinkingLevel": "HIGH", "includeThoughts": True}}}),
        (
            endpoint("gemini", None, "gemini-2.5-pro"),
            ON,
            {"generationConfig": {"thinkingConfig": {"thinkingBudget": 2048, "includeThoughts": True}}},
        ),
        (CHAT, JSON, {"response_format": {"type": "json_schema", "json_schema": {"name": "out", "schema": OUT}}}),
        (
            RESPONSES,
            JSON | {"settings": {"verbosity": "low"}},
            {
                "text": {
                    "verbosity": "low",
                    "format": {"type": "json_schema", "name": "out", "schema": OUT, "strict": False},
                }
            },
        ),
        (GEMINI, JSON, {"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": OUT}}),
        (
            OPENAI,
            SETTINGS,
            SETTINGS["settings"]
            | {"max_completion_tokens": 50, "stream": True, "stream_options": {"include_usage": True}},
        ),
        (MISTRAL, SETTINGS, {"top_p": 0.5, "random_seed": 1, "stop": ["x"], "max_tokens": 50, "stream": True}),
        (RESPONSES, SETTINGS, {"top_p": 0.5, "user": "u", "max_output_tokens": 50, "stream": True}),
        (
            CLAUDE,
            SETTINGS,
            {"top_p": 0.5, "stop_sequences": ["x"], "metadata": {"user_id": "u"}, "max_tokens": 50, "stream": True},
        ),
        (
            GEMINI,
            SETTINGS,
            {"generationConfig": {"topP": 0.5, "seed": 1, "stopSequences": ["x"], "maxOutputTokens": 50}},
        ),
    ],
)
def test_options(place, options, fields):
    assert added(place, **options) == fields


def test_responses_stores_nothing_and_is_not_strict_unless_asked():
    body = write(RESPONSES, HELLO, TOOLS)
    assert body["store"] is False
    assert body["tools"] == [{"type": "function", "name": "f", "parameters": SCHEMA, "strict": False}]


@pytest.mark.parametrize(
    ("place", "marks"), [(CLAUDE, 5), (OPENROUTER, 5), (OPENAI, 0), (MISTRAL, 0), (RESPONSES, 0), (GEMINI, 0)]
)
def test_cache_marks_reach_only_those_that_take_them(place, marks):
    marked = [{"type": "text", "text": "Long", "cache_control": MARK}]
    messages = [{"role": "system", "content": "Rules", "cache_control": MARK}, *called(result=marked)]
    messages.append({"role": "user", "content": marked})
    body = write_bytes(place, messages, TOOLS, cache_control=CacheControl(**MARK))
    assert body.count(b'"cache_control":{"type":"ephemeral","ttl":"1h"}') == marks


def test_writing_leaves_the_prompt_as_it_was():
    message = {"role": "user", "content": [{"type": "text", "text": "Hi"}], "cache_control": MARK}
    messages = [msgspec.convert(message, Message)]
    before = copy.deepcopy(messages)
    for place in (*ALL.values(), OPENROUTER):
        write(place, messages)
    assert messages == before


def test_images():
    messages = [{"role": "user", "content": [image(INLINE), image(LINK)]}]
    assert write(CHAT, messages)["messages"] == messages
    assert [part["image_url"] for part in write(RESPONSES, messages)["input"][0]["content"]] == [INLINE, LINK]
    assert [block["source"] for block in write(CLAUDE, messages)["messages"][0]["content"]] == [
        {"type": "base64", "media_type": "image/png", "data": "AAAA"},
        {"type": "url", "url": LINK},
    ]
    assert write(GEMINI, messages)["contents"][0]["parts"] == [
        {"inlineData": {"mimeType": "image/png", "data": "AAAA"}},
        {"fileData": {"mimeType": "image/webp", "fileUri": LINK}},
    ]


def test_images_in_results():
    messages = called(result=[image(INLINE)])
    assert write(CLAUDE, messages)["messages"][2]["content"][0]["content"][0]["type"] == "image"
    assert write(RESPONSES, messages)["input"][2]["output"][0]["type"] == "input_image"
    assert "inlineData" in write(GEMINI, messages)["contents"][2]["parts"][0]["functionResponse"]["parts"][0]


@pytest.mark.parametrize("place", [CLAUDE, GEMINI])
def test_data_url_that_is_not_base64_is_a_400(place):
    with pytest.raises(GatewayError, match="base64") as caught:
        write(place, [{"role": "user", "content": [image("data:image/svg+xml,<svg/>")]}])
    assert caught.value.status == 400


def test_text_parts_are_joined_for_those_that_want_a_string():
    messages = [{"role": "system", "content": [{"type": "text", "text": "One"}, {"type": "text", "text": "Two"}]}]
    assert write(DEEPSEEK, messages)["messages"][0]["content"] == "One\nTwo"
    assert write(OPENAI, messages)["messages"] == messages


def test_geminis_calls_always_follow_a_user_turn():
    messages = [*HELLO, {"role": "assistant", "content": "Let me look."}, *called()[1:]]
    assert [content["role"] for content in write(GEMINI, messages)["contents"]] == ["user", "model", "user"]


def test_mistral_is_sent_the_sampling_settings_that_its_sdk_has():
    settings = {"top_k": 20, "repetition_penalty": 1.1, "min_p": 0.1}
    place = msgspec.structs.replace(MISTRAL, supported_parameters=frozenset(settings))
    prompt = fit_request(ChatRequest([Message("user", "Hi")], **settings), place).prompt
    body = write(place, HELLO, settings=prompt.settings)
    assert (body["top_k"], body["repetition_penalty"], body.get("min_p")) == (20, 1.1, None)
