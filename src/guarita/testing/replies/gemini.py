"""Gemini generateContent."""

import json

from msgspec import Raw

from guarita.testing.refusals.base import Refusal
from guarita.testing.refusals.gemini import camel, declarations, thinking_config, version
from guarita.testing.replies.base import Answer, Frames, content, frame, image, random_id
from guarita.testing.request import Json, Received, is_json_object
from guarita.testing.script import Conversation, fragments
from guarita.wire.messages import FunctionCall, Message, Part, TextPart, ToolCall

_FINISHES = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def read(request: Received) -> Conversation:
    body = camel(request.body)
    messages = [Message("system", _content(body["systemInstruction"]["parts"]))] if "systemInstruction" in body else []
    for turn in body["contents"]:
        calls = []
        for part in turn["parts"]:
            if call := part.get("functionCall"):
                calls.append(ToolCall(call.get("id", ""), FunctionCall(call["name"], json.dumps(call.get("args", {})))))
            elif result := part.get("functionResponse"):
                said = _content([{"text": _result(result["response"])}, *result.get("parts", ())])
                messages.append(Message("tool", said, tool_call_id=result.get("id", ""), name=result["name"]))
        if (said := _content(turn["parts"])) or calls:
            messages.append(Message("assistant" if turn.get("role") == "model" else "user", said, calls or None))
    calling = body.get("toolConfig", {}).get("functionCallingConfig", {})
    allowed = calling.get("allowedFunctionNames", [])
    choice = {"NONE": "none", "ANY": allowed[0] if len(allowed) == 1 else "required"}.get(calling.get("mode"), "auto")
    offered = [function["name"] for function in declarations(body)]
    return Conversation(messages, allowed if allowed and choice not in allowed else offered, request.model, choice)


def _result(response: Json) -> str:
    """By convention, `output` wraps a result that is not an object itself."""
    result = response["output"] if response.keys() == {"output"} else response
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def _content(given: list[Json]) -> str | list[Part] | None:
    parts: list[Part] = []
    for part in given:
        if part.get("text") and not part.get("thought"):
            parts.append(TextPart(part["text"]))
        elif inline := part.get("inlineData"):
            parts.append(image(f"data:{inline['mimeType']};base64,{inline['data']}"))
        elif "fileData" in part:
            parts.append(image(part["fileData"]["fileUri"]))
    return content(parts)


def plain(request: Received, answer: Answer) -> Json:
    turn = answer.turn
    calls = _calls(request, answer)
    text = [{"text": turn.text} | ({} if calls else _signature(request, answer))] * bool(turn.text)
    parts = [*_thoughts(request, [turn.reasoning]), *text, *calls]
    return _response(request, answer, random_id(22), parts, _finish(answer))


def stream(request: Received, answer: Answer) -> Frames:
    turn, id = answer.turn, random_id(22)

    def chunk(part: Json, finish: str | None = None) -> bytes:
        return frame(_response(request, answer, id, [part], finish), newline=b"\r\n")

    calls = _calls(request, answer)
    parts = [*_thoughts(request, fragments(turn.reasoning)), *({"text": piece} for piece in fragments(turn.text))]
    last = {"text": ""} | ({} if calls else _signature(request, answer))
    return Frames([], [chunk(part) for part in parts + calls], [chunk(last, _finish(answer))])


def _thoughts(request: Received, pieces: list[str]) -> list[Json]:
    shown = thinking_config(camel(request.body)).get("includeThoughts")
    return [{"text": piece, "thought": True} for piece in pieces if piece and shown]


def _signature(request: Received, answer: Answer) -> Json:
    return {"thoughtSignature": request.sign()} if answer.turn.reasoning or version(request.model) >= 3 else {}


def _calls(request: Received, answer: Answer) -> list[Json]:
    """A call arrives whole or not at all, and only the first is signed."""
    parts: list[Json] = []
    for call in answer.turn.calls:
        if call.text and not is_json_object(call.text):
            continue
        # Line breaks in JSON are only ever layout, and would end an event.
        fields: Json = {"name": call.name} | ({"args": Raw(call.text.replace("\n", " ").encode())} if call.text else {})
        if id := random_id(8).lower() if call.id is None and version(request.model) >= 3 else call.id:
            fields["id"] = id
        parts.append({"functionCall": fields} | ({} if parts else _signature(request, answer)))
    return parts


def _finish(answer: Answer) -> str:
    malformed = answer.failed or any(call.text and not is_json_object(call.text) for call in answer.turn.calls)
    return _FINISHES.get(answer.turn.finish_reason, "MALFORMED_FUNCTION_CALL" if malformed else "STOP")


def _response(request: Received, answer: Answer, id: str, parts: list[Json], finish: str | None) -> Json:
    tokens = answer.tokens
    counts = {
        "promptTokenCount": tokens.prompt,
        "cachedContentTokenCount": tokens.cache_read,
        "candidatesTokenCount": tokens.completion - tokens.reasoning,
        "thoughtsTokenCount": tokens.reasoning,
        "totalTokenCount": tokens.prompt + tokens.completion,
    }
    candidate = {"content": parts and {"parts": parts, "role": "model"}, "finishReason": finish}
    return {
        "candidates": [{key: value for key, value in candidate.items() if value} | {"index": 0}],
        "usageMetadata": {name: count for name, count in counts.items() if count},
        "modelVersion": request.model,
        "responseId": id,
    }


def error(request: Received, refusal: Refusal, retry_after: float | None = None) -> Json:
    details = []
    if refusal.code:
        details.append({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": refusal.code.upper()})
    if retry_after is not None:
        details.append({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{retry_after:g}s"})
    status = _STATUSES.get(refusal.status, "INTERNAL")
    return {"error": {"code": refusal.status, "message": refusal.message, "status": status, "details": details}}


def error_frame(request: Received, refusal: Refusal) -> bytes:
    return frame(error(request, refusal), newline=b"\r\n")
