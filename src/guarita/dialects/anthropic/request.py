"""A prompt as the body of `POST /messages`."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw, Struct

from guarita.catalog.models import Endpoint
from guarita.catalog.rules import Rules
from guarita.dialects.anthropic.positions import in_order
from guarita.dialects.base import Prompt, Thinking
from guarita.dialects.writing import encode, inline_image, json_headers, settings_of
from guarita.wire.errors import invalid
from guarita.wire.messages import CacheControl, ImagePart, Message, Part, ReasoningDetail, TextPart, ToolCall
from guarita.wire.tools import Tool

# The later version, 2026-10-21, refuses sampling settings on every model.
_VERSION = "2023-06-01"
_SETTINGS = {"stop": "stop_sequences", "safety_identifier": "user"}
_CHOICES = {"auto": "auto", "none": "none", "required": "any", "named": "tool"}


class _Tool(Struct, gc=False, omit_defaults=True):
    name: str
    input_schema: Raw
    description: str | None = None
    strict: bool = False
    cache_control: CacheControl | None = None


class _Image(Struct, tag="image", gc=False, omit_defaults=True):
    source: dict[str, str]
    cache_control: CacheControl | None = None


class _ToolUse(Struct, tag="tool_use", gc=False, omit_defaults=True):
    id: str
    name: str
    input: Raw
    cache_control: CacheControl | None = None


class _ToolResult(Struct, tag="tool_result", gc=False, omit_defaults=True):
    tool_use_id: str | None
    content: "str | list[_Block] | None" = None
    cache_control: CacheControl | None = None


# A `TextPart` is already spelled as a text block. Thinking blocks are dicts.
_Block = TextPart | _Image | _ToolUse | _ToolResult | dict[str, str]


class _Turn(Struct, gc=False):
    role: str
    content: str | list[_Block]


def url(endpoint: Endpoint, stream: bool) -> str:
    return f"{endpoint.provider.base_url}/messages"


def headers(endpoint: Endpoint) -> dict[str, str]:
    return json_headers(x_api_key=endpoint.provider.api_key, anthropic_version=_VERSION)


def write_tools(tools: Sequence[Tool], rules: Rules) -> Raw:
    return Raw(encode([_tool(tool) for tool in tools]))


def write(prompt: Prompt, endpoint: Endpoint) -> bytes:
    rules = endpoint.rules
    body: dict[str, Any] = {"model": endpoint.model, "max_tokens": prompt.max_tokens or rules.default_max_tokens}
    if prompt.tools:
        body["tools"] = prompt.tools
        if prompt.choice != "auto" or prompt.parallel is False:
            body["tool_choice"] = _tool_choice(prompt)
    system, turns = _conversation(prompt.messages)
    if system:
        body["system"] = system
    body["messages"] = turns
    if prompt.stream:
        body["stream"] = True
    if prompt.cache_control:
        body["cache_control"] = prompt.cache_control
    if prompt.settings:
        body |= settings_of(prompt, rules, _SETTINGS)
        if user := body.pop("user", None):
            body["metadata"] = {"user_id": user}
    if prompt.thinking:
        body |= _thinking(prompt.thinking, rules)
    if (wanted := prompt.response_format) and wanted.type != "text":
        if not (wanted.json_schema and wanted.json_schema.schema):
            raise invalid(f"{endpoint.model_id} needs a schema to answer in JSON.", "response_format")
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": wanted.json_schema.schema}
    return encode(body)


def _tool(tool: Tool) -> _Tool:
    function = tool.function
    return _Tool(function.name, function.parameters, function.description, bool(function.strict), tool.cache_control)


def _tool_choice(prompt: Prompt) -> dict[str, Any]:
    choice: dict[str, Any] = {"type": _CHOICES[prompt.choice]}
    if prompt.choice == "named":
        choice["name"] = prompt.chosen
    if prompt.parallel is False and prompt.choice != "none":
        choice["disable_parallel_tool_use"] = True
    return choice


def _thinking(thinking: Thinking, rules: Rules) -> dict[str, Any]:
    if thinking.effort == "none":
        return {"thinking": {"type": rules.thinking_off}}
    if rules.thinking_switch == "adaptive":
        # Newer models leave the text out unless asked.
        return {"thinking": {"type": "adaptive", "display": "summarized"}, "output_config": {"effort": thinking.effort}}
    return {"thinking": {"type": "enabled", "budget_tokens": thinking.budget}}


def _conversation(messages: list[Message]) -> tuple[list[_Block], list[_Turn]]:
    """Neighbours with the same role stay apart: the API joins them, and earlier turns keep their bytes."""
    system: list[_Block] = []
    turns: list[_Turn] = []
    results: list[_Block] | None = None
    for message in messages:
        role, content = message.role, message.content
        if role == "tool":
            if results is None:
                results = []
                turns.append(_Turn("user", results))
            results.append(_result(message))
            continue
        results = None
        if role != "user" and role != "assistant":
            system += _blocks(message)
        elif type(content) is str and not (message.tool_calls or message.reasoning_details or message.cache_control):
            turns.append(_Turn(role, content))
        else:
            turns.append(_Turn(role, _blocks(message)))
    return system, turns


def _result(message: Message) -> _ToolResult:
    content = message.content
    if not isinstance(content, list):
        return _ToolResult(message.tool_call_id, content or None, message.cache_control)
    # The mark belongs on the result, and is refused on the blocks inside it.
    blocks: list[_Block] = [_part(part, None) for part in content]
    return _ToolResult(message.tool_call_id, blocks or None, message.cache_control or _last_mark(content))


def _blocks(message: Message) -> list[_Block]:
    content, mark = message.content, message.cache_control
    blocks: list[_Block]
    if message.reasoning_details:
        details = [detail for detail in message.reasoning_details if detail.signature or detail.data]
        blocks = [_piece(piece) for piece in in_order(message, details)]
        if isinstance(content, list):
            mark = mark or _last_mark(content)
    else:
        if isinstance(content, list):
            blocks = [_part(part, getattr(part, "cache_control", None)) for part in content]
        else:
            blocks = [TextPart(content)] if content else []
        for call in message.tool_calls or ():
            blocks.append(_tool_use(call))
    if mark and blocks and not isinstance(last := blocks[-1], dict):
        last.cache_control = mark
    return blocks


def _last_mark(parts: list[Part]) -> CacheControl | None:
    return next(filter(None, (getattr(part, "cache_control", None) for part in reversed(parts))), None)


def _part(part: Part, mark: CacheControl | None) -> TextPart | _Image:
    if isinstance(part, ImagePart):
        if inline := inline_image(part.image_url.url):
            return _Image({"type": "base64", "media_type": inline[0], "data": inline[1]}, mark)
        return _Image({"type": "url", "url": part.image_url.url}, mark)
    return TextPart(part.text if isinstance(part, TextPart) else part.refusal, mark)


def _tool_use(call: ToolCall) -> _ToolUse:
    function = call.function
    return _ToolUse(call.id, function.name, Raw(function.arguments))


def _piece(piece: TextPart | ToolCall | ReasoningDetail) -> _Block:
    if isinstance(piece, ToolCall):
        return _tool_use(piece)
    if isinstance(piece, TextPart):
        return piece
    if piece.data:
        return {"type": "redacted_thinking", "data": piece.data}
    return {"type": "thinking", "thinking": piece.text or "", "signature": piece.signature or ""}
