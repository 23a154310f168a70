"""A prompt as the body of `generateContent`."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from msgspec import Raw, Struct

from guarita.catalog.models import Endpoint
from guarita.catalog.rules import Rules
from guarita.dialects.base import Prompt, Thinking
from guarita.dialects.signatures import sign
from guarita.dialects.writing import encode, inline_image, json_headers, settings_of
from guarita.wire.messages import ImagePart, Message, Part, TextPart
from guarita.wire.tools import Tool

_SETTINGS = {"top_p": "topP", "top_k": "topK", "stop": "stopSequences"}
_MODES = {"none": "NONE", "required": "ANY", "named": "ANY"}
_IMAGE_TYPES = {suffix: f"image/{suffix}" for suffix in ("png", "webp", "gif", "heic", "heif", "avif", "bmp")}


class _Declaration(Struct, gc=False, omit_defaults=True, rename="camel"):
    name: str
    parameters_json_schema: Raw
    description: str | None = None


class _Call(Struct, gc=False):
    id: str
    name: str
    args: Raw


class _Response(Struct, gc=False, omit_defaults=True):
    id: str | None
    name: str | None
    response: dict[str, str]
    parts: "list[_Part] | None" = None


class _Part(Struct, gc=False, omit_defaults=True, rename="camel"):
    text: str | None = None
    function_call: _Call | None = None
    function_response: _Response | None = None
    inline_data: dict[str, str] | None = None
    file_data: dict[str, str] | None = None
    thought_signature: str | None = None


class _Content(Struct, gc=False):
    role: str
    parts: list[_Part]


def url(endpoint: Endpoint, stream: bool) -> str:
    model = quote(endpoint.model.removeprefix("models/"), safe="")
    method = "streamGenerateContent?alt=sse" if stream else "generateContent"
    return f"{endpoint.provider.base_url}/models/{model}:{method}"


def headers(endpoint: Endpoint) -> dict[str, str]:
    return json_headers(x_goog_api_key=endpoint.provider.api_key)


def write_tools(tools: Sequence[Tool], rules: Rules) -> Raw:
    functions = (tool.function for tool in tools)
    return Raw(
        encode([{"functionDeclarations": [_Declaration(f.name, f.parameters, f.description) for f in functions]}])
    )


def write(prompt: Prompt, endpoint: Endpoint) -> bytes:
    body: dict[str, Any] = {}
    if prompt.tools:
        body["tools"] = prompt.tools
        if mode := _MODES.get(prompt.choice, "VALIDATED" if prompt.strict else None):
            only = {"allowedFunctionNames": [prompt.chosen]} if prompt.choice == "named" else {}
            body["toolConfig"] = {"functionCallingConfig": {"mode": mode, **only}}
    system, contents = _conversation(prompt.messages)
    if system:
        body["systemInstruction"] = {"parts": system}
    body["contents"] = contents
    if config := _generation_config(prompt, endpoint.rules):
        body["generationConfig"] = config
    return encode(body)


def _generation_config(prompt: Prompt, rules: Rules) -> dict[str, Any]:
    config = settings_of(prompt, rules, _SETTINGS)
    if prompt.max_tokens:
        config["maxOutputTokens"] = prompt.max_tokens
    if prompt.thinking:
        config["thinkingConfig"] = _thinking(prompt.thinking, rules)
    if (wanted := prompt.response_format) and wanted.type != "text":
        config["responseMimeType"] = "application/json"
        if wanted.json_schema and wanted.json_schema.schema:
            config["responseJsonSchema"] = wanted.json_schema.schema
    return config


def _thinking(thinking: Thinking, rules: Rules) -> dict[str, Any]:
    if thinking.effort == "none":
        return {"thinkingBudget": 0}
    if rules.thinking_switch == "budget":
        return {"thinkingBudget": thinking.budget, "includeThoughts": True}
    return {"thinkingLevel": thinking.effort.upper(), "includeThoughts": True}


def _conversation(messages: list[Message]) -> tuple[list[_Part], list[_Content]]:
    system: list[_Part] = []
    contents: list[_Content] = []
    previous = None
    for message in messages:
        role = message.role
        if role == "user":
            contents.append(_Content("user", _parts(message)))
        elif role == "tool" or role == "assistant":
            parts = [_result(message)] if role == "tool" else _model_parts(message)
            # A turn's results share one content, and a turn with calls may not follow another of the model's.
            if role == previous:
                contents[-1].parts += parts
            else:
                contents.append(_Content("user" if role == "tool" else "model", parts))
        else:
            system += _parts(message)
            continue
        previous = role
    return system, contents


def _parts(message: Message) -> list[_Part]:
    content = message.content
    if isinstance(content, list):
        return [_part(part) for part in content]
    return [_Part(content)] if content else []


def _part(part: Part) -> _Part:
    if not isinstance(part, ImagePart):
        return _Part(part.text if isinstance(part, TextPart) else part.refusal)
    link = part.image_url.url
    if inline := inline_image(link):
        return _Part(inline_data={"mimeType": inline[0], "data": inline[1]})
    # The type is required, and the name is all there is to go by.
    suffix = link.partition("#")[0].partition("?")[0].rpartition(".")[2].lower()
    return _Part(file_data={"mimeType": _IMAGE_TYPES.get(suffix, "image/jpeg"), "fileUri": link})


def _model_parts(message: Message) -> list[_Part]:
    parts = _parts(message)
    if not (message.tool_calls or message.reasoning_details):
        return parts
    on_text, *on_calls = sign(message)
    if on_text and parts:
        parts[-1].thought_signature = on_text
    elif on_text:
        parts.append(_Part("", thought_signature=on_text))
    for call, signature in zip(message.tool_calls or (), on_calls, strict=True):
        function = call.function
        parts.append(_Part(None, _Call(call.id, function.name, Raw(function.arguments)), thought_signature=signature))
    return parts


def _result(message: Message) -> _Part:
    """The result goes as text even when it is JSON: in an object, a `$ref` key would be read as a reference."""
    response = _Response(message.tool_call_id, message.name, {"output": message.text})
    if isinstance(message.content, list):
        response.parts = [_part(part) for part in message.content if isinstance(part, ImagePart)] or None
    return _Part(function_response=response)
