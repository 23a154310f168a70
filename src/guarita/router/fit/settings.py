"""Sampling, the output limit and the response format."""

from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from guarita.catalog.models import Endpoint
from guarita.router.toolset import fit_response_schema
from guarita.wire.changes import Change
from guarita.wire.request import ChatRequest, ResponseFormat

_SAMPLING = (
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "top_a",
    "frequency_penalty",
    "presence_penalty",
    "repetition_penalty",
    "logit_bias",
)
LISTED = (*_SAMPLING, "seed", "stop", "verbosity")  # An endpoint names these in its `supported_parameters`.
_LABELS = ("user", "safety_identifier", "prompt_cache_key")  # A dialect sends these where its API has a place.
_NEVER_SENT = (
    "logprobs",
    "top_logprobs",
    "prediction",
    "service_tier",
    "store",
    "metadata",
    "prompt_cache_options",
    "prompt_cache_retention",
    "trace",
)
_ALL = (*LISTED, *_LABELS, *_NEVER_SENT)
_values = attrgetter(*_ALL)
_UNSET = (None,) * len(_ALL)


def fit_settings(request: ChatRequest, endpoint: Endpoint, thinking: bool, changes: list[Change]) -> dict[str, Any]:
    values = _values(request)
    if values == _UNSET:
        return {}
    rules = endpoint.rules
    settings: dict[str, Any] = {}
    for name, value in zip(_ALL, values, strict=True):
        if value is None or value is False or value in ("", [], {}):
            continue
        if name in _NEVER_SENT:
            reason = "Guarita does not pass it on"
        elif name in rules.unsupported_settings or (name in LISTED and name not in endpoint.supported_parameters):
            reason = "the endpoint does not support it"
        elif name in _SAMPLING and rules.sampling == "never":
            reason = "the model takes no sampling settings"
        elif name in _SAMPLING and rules.sampling == "without_thinking" and thinking:
            reason = "the model takes no sampling settings while it reasons"
        elif name == "top_p" and "temperature" in settings and not rules.temperature_with_top_p:
            reason = "the model does not take it together with temperature"
        else:
            settings[name] = [value] if name == "stop" and isinstance(value, str) else value
            continue
        changes.append(Change("dropped_parameter", name, reason))
    if settings.get("temperature", 0) > rules.max_temperature:
        settings["temperature"] = rules.max_temperature
        changes.append(Change("adjusted_parameter", "temperature", f"lowered to {rules.max_temperature:g}"))
    return settings


def fit_output_limit(request: ChatRequest, endpoint: Endpoint, changes: list[Change]) -> int | None:
    asked = request.max_completion_tokens or request.max_tokens
    if asked and endpoint.max_output and asked > endpoint.max_output:
        changes.append(Change("adjusted_parameter", "max_tokens", f"lowered to the model's {endpoint.max_output}"))
        return endpoint.max_output
    if asked and asked < (least := endpoint.rules.min_max_tokens):
        changes.append(Change("adjusted_parameter", "max_tokens", f"raised to the API's least, {least}"))
        return least
    return asked


def fit_format(
    wanted: ResponseFormat | None, endpoint: Endpoint, with_tools: bool, changes: list[Change]
) -> tuple[ResponseFormat | None, str | None]:
    """The format to send, and an instruction that stands in for whatever the endpoint cannot enforce."""
    if wanted is None or wanted.type == "text":
        return None, None
    rules = endpoint.rules
    offered = rules.response_formats
    if (with_tools and not rules.format_with_tools) or endpoint.supported_parameters.isdisjoint(
        ("response_format", "structured_outputs")
    ):
        offered = ()
    spec = wanted.json_schema if wanted.type == "json_schema" else None
    if wanted.type in offered:
        if spec is None:
            return wanted, None
        schema, strict, lost = fit_response_schema(spec.schema, rules, bool(spec.strict))
        changes += lost
        if schema is not None:
            return replace(wanted, json_schema=replace(spec, schema=schema, strict=strict or None)), None

    changes.append(Change("emulated_parameter", "response_format", "asked for by instruction, and not enforced"))
    instruction = "When you answer in text, write one JSON object and nothing else, without a code fence."
    if spec and spec.schema:
        instruction += f" It must fit this JSON Schema: {bytes(spec.schema).decode()}"
    return (ResponseFormat("json_object") if "json_object" in offered else None), instruction
