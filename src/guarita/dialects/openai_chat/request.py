"""A prompt as the body of `POST /chat/completions`. Only known fields are written: some services refuse any other."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from guarita.catalog.models import Endpoint
from guarita.catalog.rules import Rules
from guarita.dialects.base import Prompt, Thinking
from guarita.dialects.signatures import sign
from guarita.dialects.writing import encode, json_headers, settings_of
from guarita.wire.messages import ImagePart, Message, Part, RefusalPart, TextPart
from guarita.wire.tools import Tool


def url(endpoint: Endpoint, stream: bool) -> str:
    return f"{endpoint.provider.base_url}/chat/completions"


def headers(endpoint: Endpoint) -> dict[str, str]:
    key = endpoint.provider.api_key
    return json_headers(authorization=key and f"Bearer {key}")


def write_tools(tools: Sequence[Tool], rules: Rules) -> Raw:
    return Raw(encode(list(tools) if rules.cache_control else [Tool(tool.function) for tool in tools]))


def write(prompt: Prompt, endpoint: Endpoint) -> bytes:
    rules = endpoint.rules
    body: dict[str, Any] = {"model": endpoint.model}
    if prompt.tools:
        body["tools"] = prompt.tools
        if prompt.choice == "named":
            body["tool_choice"] = {"type": "function", "function": {"name": prompt.chosen}}
        elif prompt.choice != "auto":
            body["tool_choice"] = prompt.choice
        if prompt.parallel is not None:
            body["parallel_tool_calls"] = prompt.parallel
    body["messages"] = messages = [_message(message, rules) for message in prompt.messages]
    if rules.prefill_flag and messages and messages[-1]["role"] == "assistant":
        messages[-1]["prefix"] = True
    if prompt.stream:
        body["stream"] = True
        if rules.stream_options:
            body["stream_options"] = {"include_usage": True}
    if prompt.max_tokens:
        body[rules.max_tokens_field] = prompt.max_tokens
    if prompt.settings:
        body |= settings_of(prompt, rules, {"seed": rules.seed_field})
        if biases := body.get("logit_bias"):  # They are typed as integers, and were read as floats.
            body["logit_bias"] = {token: round(bias) for token, bias in biases.items()}
    if prompt.thinking:
        body |= _thinking(prompt.thinking, rules)
    if prompt.response_format:
        body["response_format"] = prompt.response_format
    if prompt.cache_control and rules.cache_control:
        body["cache_control"] = prompt.cache_control
    return encode(body)


def _thinking(thinking: Thinking, rules: Rules) -> dict[str, Any]:
    effort, on = thinking.effort, thinking.effort != "none"
    match rules.thinking_switch:
        case "thinking_type" if on:
            return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}
        case "thinking_type":
            return {"thinking": {"type": "disabled"}}
        case "enable_thinking" if on:
            return {"enable_thinking": True, "thinking_budget": thinking.budget}
        case "enable_thinking":
            return {"enable_thinking": False}
        case "object" if on and thinking.summary:
            return {"reasoning": {"effort": effort, "summary": thinking.summary}}
        case "object":
            return {"reasoning": {"effort": effort}}
    return {"reasoning_effort": effort}


def _message(message: Message, rules: Rules) -> dict[str, Any]:
    role, content = message.role, message.content
    if isinstance(content, list) or (content and message.cache_control):
        content = _content(message, rules)
    if role == "tool":
        return {"role": role, "tool_call_id": message.tool_call_id, "content": content or ""}
    written: dict[str, Any] = {"role": role, "content": content}
    if message.name and rules.message_names:
        written["name"] = message.name
    if message.tool_calls:
        written["tool_calls"] = message.tool_calls
    if message.reasoning_details or (message.tool_calls and rules.calls_need_reasoning):
        written |= _reasoning(message, rules)
    return written


def _content(message: Message, rules: Rules) -> str | list[Part]:
    parts: list[Part] = message.content if isinstance(message.content, list) else [TextPart(message.text)]
    if not rules.cache_control:
        if isinstance(message.content, str) or (rules.string_content and ImagePart not in map(type, parts)):
            return message.text
        return [part if isinstance(part, RefusalPart) else replace(part, cache_control=None) for part in parts]
    if message.cache_control and parts and not isinstance(last := parts[-1], RefusalPart):
        return [*parts[:-1], replace(last, cache_control=message.cache_control)]
    return parts


def _reasoning(message: Message, rules: Rules) -> dict[str, Any]:
    details = message.reasoning_details or []
    match rules.reasoning_echo:
        case "reasoning_content":
            return {"reasoning_content": "".join(detail.text or "" for detail in details)}
        case "thinking_chunks":
            chunks: list[object] = [
                {"type": "thinking", "thinking": [TextPart(detail.text or "")]}
                | ({"signature": detail.signature} if detail.signature else {})
                for detail in details
            ]
            return {"content": [*chunks, TextPart(message.text)] if message.text else chunks}
        case "extra_content" if message.tool_calls:
            calls = [
                {"type": "function", "id": call.id, "function": call.function}
                | ({"extra_content": {"google": {"thought_signature": signature}}} if signature else {})
                for call, signature in zip(message.tool_calls, sign(message)[1:], strict=True)
            ]
            return {"tool_calls": calls}
        case "details" if details:
            return {"reasoning_details": [replace(detail, origin=None) for detail in details]}
    return {}
