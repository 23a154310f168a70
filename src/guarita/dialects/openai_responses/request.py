"""A prompt as the body of `POST /responses`."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from guarita.catalog.models import Endpoint
from guarita.catalog.rules import Rules
from guarita.dialects.base import Prompt
from guarita.dialects.openai_chat.request import headers as headers
from guarita.dialects.openai_responses.outline import Entry, find_outline, is_outline
from guarita.dialects.writing import encode, settings_of
from guarita.wire.messages import ImagePart, Message, Part, ReasoningDetail, TextPart, ToolCall
from guarita.wire.request import ResponseFormat
from guarita.wire.tools import Tool


class _Tool(Struct, tag="function", gc=False, omit_defaults=True):
    name: str
    parameters: Raw
    strict: bool  # Always written: left out, it means strict, and the model invents values for optional properties.
    description: str | None = None


class _Message(Struct, gc=False, omit_defaults=True):
    role: str
    content: str | list[dict[str, str]]
    phase: str | None = None


class _Call(Struct, tag="function_call", gc=False, omit_defaults=True):
    call_id: str
    name: str
    arguments: str
    id: str | None = None


class _Output(Struct, tag="function_call_output", gc=False):
    call_id: str | None
    output: str | list[dict[str, str]]


class _Reasoning(Struct, tag="reasoning", gc=False, omit_defaults=True):
    summary: list[dict[str, str]]
    id: str | None = None
    content: list[dict[str, str]] = []
    encrypted_content: str | None = None


def url(endpoint: Endpoint, stream: bool) -> str:
    return f"{endpoint.provider.base_url}/responses"


def write_tools(tools: Sequence[Tool], rules: Rules) -> Raw:
    functions = (tool.function for tool in tools)
    return Raw(encode([_Tool(f.name, f.parameters, bool(f.strict), f.description) for f in functions]))


def write(prompt: Prompt, endpoint: Endpoint) -> bytes:
    rules = endpoint.rules
    body: dict[str, Any] = {"model": endpoint.model, "store": False}
    if prompt.tools:
        body["tools"] = prompt.tools
        if prompt.choice == "named":
            body["tool_choice"] = {"type": "function", "name": prompt.chosen}
        elif prompt.choice != "auto":
            body["tool_choice"] = prompt.choice
        if prompt.parallel is not None:
            body["parallel_tool_calls"] = prompt.parallel
    body["input"] = _items(prompt.messages)
    if prompt.stream:
        body["stream"] = True
    if rules.ask_for_state:
        body["include"] = ["reasoning.encrypted_content"]
    if prompt.max_tokens:
        body["max_output_tokens"] = prompt.max_tokens
    if prompt.settings:
        body |= settings_of(prompt, rules, {})
        if verbosity := body.pop("verbosity", None):
            body["text"] = {"verbosity": verbosity}
    if thinking := prompt.thinking:
        body["reasoning"] = {"effort": thinking.effort}
        if thinking.summary and thinking.effort != "none":
            body["reasoning"]["summary"] = thinking.summary
    if prompt.response_format:
        body.setdefault("text", {})["format"] = _format(prompt.response_format)
    return encode(body)


def _format(wanted: ResponseFormat) -> dict[str, Any]:
    if wanted.type != "json_schema" or not wanted.json_schema:
        return {"type": wanted.type}
    fields = {name: value for name, value in msgspec.structs.asdict(wanted.json_schema).items() if value}
    return {"type": "json_schema", "schema": {}, "strict": False} | fields


def _items(messages: list[Message]) -> list[object]:
    items: list[object] = []
    for message in messages:
        role, content = message.role, message.content
        if role != "assistant":
            written = ([_part(part) for part in content] if isinstance(content, list) else content) or ""
            items.append(_Output(message.tool_call_id, written) if role == "tool" else _Message(role, written))
        elif message.reasoning_details:
            items += _reasoned_turn(message, message.reasoning_details)
        else:
            if content:
                items.append(_Message(role, message.text))
            for call in message.tool_calls or ():
                items.append(_call(call, None))
    return items


def _part(part: Part) -> dict[str, str]:
    if isinstance(part, ImagePart):
        return {"type": "input_image", "image_url": part.image_url.url, "detail": part.image_url.detail or "auto"}
    return {"type": "input_text", "text": part.text if isinstance(part, TextPart) else part.refusal}


def _call(call: ToolCall, item_id: str | None) -> _Call:
    return _Call(call.id, call.function.name, call.function.arguments, item_id)


def _reasoned_turn(message: Message, details: list[ReasoningDetail]) -> list[object]:
    reasonings = _reasonings(details)
    # With the outline lost, encrypted reasoning would be refused for want of its following item. Plain text is not.
    outline = find_outline(details) or [Entry("reasoning", item.id) for item in reasonings.values() if item.content]
    thought = [entry.id for entry in outline if entry.type == "reasoning"]
    # Ids tie items to their reasoning, so they go back only with all of it.
    whole = bool(thought) and all(item_id in reasonings for item_id in thought)
    text, calls = message.text, iter(message.tool_calls or ())
    if text and not any(entry.type == "message" for entry in outline):
        outline.append(Entry("message", None))
    last_message = next((entry for entry in reversed(outline) if entry.type == "message"), None)

    items: list[object] = []
    written = 0
    for entry in outline:
        item_id = entry.id if whole else None
        if entry.type == "reasoning":
            if whole and (reasoning := reasonings.pop(entry.id, None)):
                items.append(reasoning)
        elif entry.type == "message":
            end = len(text) if entry is last_message else written + max(entry.characters, 0)
            if item_id:
                items.append(_output_message(item_id, text[written:end], entry.phase))
            elif text[written:end]:
                items.append(_Message("assistant", text[written:end], entry.phase))
            written = end
        elif call := next(calls, None):
            items.append(_call(call, item_id))
    items += [_call(call, None) for call in calls]
    while items and isinstance(items[-1], _Reasoning):  # It is refused with nothing after it.
        items.pop()
    return items


def _reasonings(details: list[ReasoningDetail]) -> dict[str | None, _Reasoning]:
    items: dict[str | None, _Reasoning] = {}
    for detail in details:
        if is_outline(detail):
            continue
        item = items.setdefault(detail.id, _Reasoning([], detail.id))
        if detail.summary is not None:
            item.summary.append({"type": "summary_text", "text": detail.summary})
        if detail.text:
            item.content.append({"type": "reasoning_text", "text": detail.text})
        item.encrypted_content = detail.data or item.encrypted_content
    # Nothing is stored upstream, so an id and a summary alone would name an item that does not exist.
    return {item_id: item for item_id, item in items.items() if item.encrypted_content or item.content}


def _output_message(item_id: str, text: str, phase: str | None) -> dict[str, Any]:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": item_id, "role": "assistant", "status": "completed", "content": content}
    return item | {"phase": phase} if phase else item
