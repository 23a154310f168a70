"""The routes, joined to the schemas of the types that they read and write."""

from functools import cache
from importlib.metadata import version
from types import GenericAlias
from typing import Any

import msgspec

from guarita.api.account_routes import KeyChange
from guarita.api.openapi import shapes
from guarita.wire.request import ChatRequest, JsonSchema, ResponseFormat
from guarita.wire.tools import Function, Tool

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/{name}"
_ERRORS = {
    400: "The request is wrong. `param` names the place.",
    401: "The key or token is missing, unknown, expired or revoked.",
    402: "The key's budget is spent.",
    403: "The key may not use this model.",
    404: "There is no such thing, or no endpoint that can serve the request.",
    408: "The body did not arrive in time.",
    413: "The body is too large.",
    429: "A rate limit, too many open requests, or a budget that other requests hold. See `Retry-After`.",
    500: "A fault in the gateway.",
    502: "The provider failed, or refused the gateway's own key.",
    503: "The provider is overloaded, the database is down, or the gateway is stopping.",
    504: "The provider went silent.",
}
_WITH_BODY = (400, 408, 413)
_TEXT = {"type": "string"}
_WHOLE = {"type": "integer", "minimum": 0, "maximum": 999_999_999}


@cache
def document() -> bytes:
    paths = _Paths()
    _add_completions(paths)
    _add_catalog(paths)
    _add_accounts(paths)
    _add_operations(paths)
    _, schemas = msgspec.json.schema_components(paths.types, ref_template=_SCHEMAS)
    schemas["KeyChange"]["properties"]["limit"] = {"type": ["number", "string", "null"], "description": "US dollars."}
    about = "One OpenAI tool loop on every provider. Each path under `/v1` is also served under `/api/v1`."
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "Guarita", "version": version("guarita"), "description": about},
        "paths": paths.paths,
        "components": {
            "securitySchemes": {
                "key": {"type": "http", "scheme": "bearer", "description": "From `guarita keys create`."},
                "admin": {"type": "http", "scheme": "bearer", "description": "From `guarita keys admin`."},
            },
            "responses": {str(status): _reply(text, shapes.ErrorReply) for status, text in _ERRORS.items()},
            "schemas": dict(sorted(schemas.items())),
        },
    }
    return msgspec.json.format(msgspec.json.encode(whole), indent=2) + b"\n"


class _Paths:
    def __init__(self) -> None:
        self.paths: dict[str, Json] = {}
        self.types: list[type] = [shapes.ErrorReply]

    def schema(self, kind: type) -> Json:
        self.types.append(kind)
        return _reference(kind)

    def add(
        self,
        route: str,
        name: str,
        summary: str,
        reply: type | None,
        *parameters: Json,
        needs: str | None = "key",
        body: Json | None = None,
        status: int = 200,
        errors: tuple[int, ...] = (),
    ) -> Json:
        """Returns the operation's responses."""
        responses: Json = {str(status): _reply("Success.", reply) if reply else {"description": "Success."}}
        self.types += [reply] if reply else []
        for code in sorted({*errors, *((401, 503) if needs else ()), *(_WITH_BODY if body else ())}):
            responses[str(code)] = {"$ref": f"#/components/responses/{code}"}
        operation: Json = {"operationId": name, "summary": summary, "security": [{needs: []}] if needs else []}
        if parameters:
            operation["parameters"] = parameters
        if body:
            operation["requestBody"] = {"required": True, "content": {"application/json": {"schema": body}}}
        method, path = route.split()
        self.paths.setdefault(path, {})[method.lower()] = operation | {"responses": responses}
        return responses


def _add_completions(paths: _Paths) -> None:
    success = paths.add(
        "POST /v1/chat/completions",
        "createChatCompletion",
        "Ask a model, with or without tools",
        shapes.ChatCompletion,
        body=paths.schema(_request_type()),
        errors=tuple(_ERRORS),
    )["200"]
    success["description"] = "The reply or, with `stream`, server-sent events that each hold a chunk."
    success["headers"] = {"x-generation-id": {"schema": _TEXT, "description": "The same as `id`."}}
    success["content"]["text/event-stream"] = {"schema": paths.schema(shapes.ChatCompletionChunk)}


def _request_type() -> type:
    """Schemas stay bytes when a request is read, so the types that hold them are restated with what they hold."""
    tool = _restated(Tool, function=_restated(Function, parameters=Json | None))
    response_format = _restated(ResponseFormat, json_schema=_restated(JsonSchema, schema=Json | None) | None)
    return _restated(ChatRequest, tools=GenericAlias(list, tool) | None, response_format=response_format | None)


def _restated(kind: type[msgspec.Struct], **types: Any) -> type:
    optional = {field.name for field in msgspec.structs.fields(kind) if not field.required}
    fields = [(name, new, None if name in optional else msgspec.NODEFAULT) for name, new in types.items()]
    return msgspec.defstruct(kind.__name__, fields, bases=(kind,))


def _add_catalog(paths: _Paths) -> None:
    model = _parameter("path", "id", "Its slash may be escaped or not.", required=True)
    model["example"] = "anthropic/claude-sonnet-5.5"
    paths.add(
        "GET /v1/models",
        "listModels",
        "List the models that this key may use",
        shapes.ModelList,
        _parameter("query", "supported_parameters", "Only models with all of these, such as `tools,seed`."),
        _parameter("query", "offset", "How many to skip.", _WHOLE),
        _parameter("query", "limit", "How many to return. Without it, all.", _WHOLE),
        errors=(400,),
    )
    paths.add("GET /v1/models/{id}", "getModel", "Describe a model", shapes.ModelReply, model, errors=(404,))
    summary = "List a model's endpoints, with their measured figures"
    paths.add("GET /v1/models/{id}/endpoints", "listEndpoints", summary, shapes.EndpointsReply, model, errors=(404,))


def _add_accounts(paths: _Paths) -> None:
    generation = _parameter("query", "id", "A reply's `id`.", required=True)
    summary = "Read the record of one of this key's requests"
    paths.add("GET /v1/generation", "getGeneration", summary, shapes.GenerationReply, generation, errors=(400, 404))
    paths.add("GET /v1/key", "getOwnKey", "Read this key's limits and spending", shapes.KeyReply)

    change = paths.schema(KeyChange)
    named = {"allOf": [change], "required": ["name"]}
    paths.add("GET /v1/keys", "listKeys", "List the keys", shapes.KeyList, needs="admin")
    paths.add("POST /v1/keys", "createKey", "Create a key", shapes.CreatedKey, needs="admin", body=named, status=201)
    key = _parameter("path", "id", "The key's id, hash or name.", required=True)
    for method, name, summary, reply, body in (
        ("GET", "getKey", "Read a key", shapes.KeyReply, None),
        ("PATCH", "changeKey", "Change a key's limits", shapes.KeyReply, change),
        ("DELETE", "revokeKey", "Revoke a key for good; its record stays", shapes.RevokedKey, None),
    ):
        paths.add(f"{method} /v1/keys/{{id}}", name, summary, reply, key, needs="admin", body=body, errors=(400, 404))


def _add_operations(paths: _Paths) -> None:
    health = paths.add("GET /health", "getHealth", "Whether this worker can serve", shapes.Health, needs=None)
    health["503"] = _reply("The database is down or full.", shapes.Health)
    metrics = paths.add("GET /metrics", "getMetrics", "Metrics for Prometheus", None, needs="admin")
    metrics["200"]["content"] = {"text/plain": {"schema": _TEXT}}
    itself = paths.add("GET /openapi.json", "getDescription", "This description", None, needs=None)
    itself["200"]["content"] = {"application/json": {"schema": {"type": "object"}}}


def _reference(kind: type) -> Json:
    return {"$ref": _SCHEMAS.format(name=kind.__name__)}


def _reply(description: str, kind: type) -> Json:
    return {"description": description, "content": {"application/json": {"schema": _reference(kind)}}}


def _parameter(place: str, name: str, description: str, schema: Json = _TEXT, *, required: bool = False) -> Json:
    return {"name": name, "in": place, "required": required, "description": description, "schema": schema}
