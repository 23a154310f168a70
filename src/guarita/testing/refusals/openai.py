"""What OpenAI refuses on both of its APIs."""

import re

from guarita.testing.refusals import schemas
from guarita.testing.refusals.base import Refusal, forbid, matches, one_of, only, require, within
from guarita.testing.request import Json

NAME = "[a-zA-Z0-9_-]{1,64}"

# The first match gives the model's default effort and all that it takes.
_EFFORTS = (
    (r"gpt-5\.\d+-chat", "medium", "medium"),
    (r"gpt-5-chat", "none", ""),
    (r"gpt-5-pro", "high", "high"),
    (r"gpt-5\.\d+-pro", "medium", "medium high xhigh"),
    (r"gpt-6-astra|gpt-6\.1-sol|gpt-6\.[23]", "medium", "low medium high xhigh max"),
    (r"gpt-5\.6|gpt-6", "medium", "none low medium high xhigh max"),
    (r"gpt-5\.5", "medium", "none low medium high xhigh"),
    (r"gpt-5(\.1)?-codex", "medium", "low medium high xhigh"),
    (r"gpt-5\.\d", "none", "none low medium high xhigh"),
    (r"gpt-5", "medium", "minimal low medium high"),
    (r"o\d|codex", "medium", "low medium high"),
)


def efforts(model: str) -> tuple[str, list[str]]:
    """A model that does not reason takes no effort at all."""
    found = ((default, allowed.split()) for pattern, default, allowed in _EFFORTS if re.match(pattern, model))
    return next(found, ("none", []))


def reasons(model: str, effort: str | None) -> bool:
    return (effort or efforts(model)[0]) != "none"


def check_settings(body: Json, effort: str | None, param: str) -> None:
    model = body["model"]
    if effort is not None:
        one_of(effort, efforts(model)[1], param)
    within(body.get("temperature"), 0, 2, "temperature")
    if reasons(model, effort):
        for name in ("temperature", "top_p", "presence_penalty", "frequency_penalty", "logit_bias", "top_logprobs"):
            if body.get(name) is not None and (name, body[name]) != ("temperature", 1):
                raise unsupported(name)


def unsupported(name: str, advice: str = "") -> Refusal:
    message = f"Unsupported parameter: '{name}' is not supported with this model.{advice}"
    return Refusal(message, code="unsupported_parameter", param=name)


def check_function(function: Json, where: str) -> None:
    matches(function["name"], NAME, f"{where}.name")
    if function.get("parameters") is not None:
        check = schemas.openai_strict if function.get("strict") else schemas.object_root
        check(function["parameters"], f"Invalid schema for function '{function['name']}'")


def check_output_schema(spec: Json, where: str) -> None:
    only(spec, "type name description schema strict", where)
    matches(spec["name"], NAME, f"{where}.name")
    if spec.get("strict"):
        schemas.openai_strict(spec["schema"], f"Invalid schema for response_format '{spec['name']}'")


def check_choice(body: Json, offered: list[str], chosen: list[str]) -> None:
    for name in ("tool_choice", "parallel_tool_calls"):
        forbid(name in body and not offered, f"'{name}' is only allowed when 'tools' are specified.", name)
    for name in chosen:
        require(name in offered, f"Tool choice '{name}' not found in 'tools' parameter.", "tool_choice")
