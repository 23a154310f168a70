"""What Gemini refuses on generateContent."""

import base64
import re
from typing import Any

from guarita.testing.refusals import schemas
from guarita.testing.refusals.base import forbid, matches, one_of, only, require, unique, within
from guarita.testing.request import Json, Received

_NAME = "[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}"
_GENERATION = (
    "candidateCount frequencyPenalty presencePenalty maxOutputTokens responseMimeType responseModalities "
    "responseSchema responseJsonSchema seed stopSequences temperature topK topP thinkingConfig mediaResolution"
)
_DATA = {"text", "inlineData", "fileData", "functionCall", "functionResponse"}
_OPAQUE = {"args", "response", "parameters", "parametersJsonSchema", "responseSchema", "responseJsonSchema"}
_SKIP = "skip_thought_signature_validator"
_PLACEHOLDERS = (_SKIP, base64.b64encode(_SKIP.encode()).decode())
_LEVELS = (
    (r"gemini-3-pro", "LOW HIGH"),
    (r"gemini-4-(hydrogen|neon)", "LOW MEDIUM HIGH XHIGH"),
    (r"gemini-(3\.1-pro|3\.[78]-flash|4)", "LOW MEDIUM HIGH"),
    (r"", "MINIMAL LOW MEDIUM HIGH"),
)


def version(model: str) -> float:
    """An alias such as `gemini-flash-latest` stands for a recent model."""
    found = re.match(r"gemini-(\d+(?:\.\d+)?)", model)
    return float(found[1]) if found else 3


def camel(value: Any) -> Any:
    """The API reads each of its own field names in either spelling."""
    if isinstance(value, list):
        return [camel(item) for item in value]
    if not isinstance(value, dict):
        return value
    renamed = {re.sub("_(.)", lambda found: found[1].upper(), key): item for key, item in value.items()}
    return {key: item if key in _OPAQUE else camel(item) for key, item in renamed.items()}


def declarations(body: Json) -> list[Json]:
    return [function for tool in body.get("tools", ()) for function in tool["functionDeclarations"]]


def thinking_config(body: Json) -> Json:
    return dict(body.get("generationConfig", {}).get("thinkingConfig", {}))


def thinks(request: Received) -> bool:
    default = 0 if request.model.startswith("gemini-2.5-flash-lite") else -1
    return version(request.model) >= 2.5 and thinking_config(camel(request.body)).get("thinkingBudget", default) != 0


def check(request: Received) -> None:
    body = camel(request.body)
    only(body, "contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent")
    _check_generation(body, request.model)
    _check_tools(body)
    for part in body.get("systemInstruction", {"parts": []})["parts"]:
        only(part, "text", "system_instruction.parts")
    _check_history(body["contents"])
    _check_signatures(request, body["contents"])


def _check_generation(body: Json, model: str) -> None:
    config, thinking = body.get("generationConfig", {}), thinking_config(body)
    only(config, _GENERATION, "generation_config")
    forbid(config.get("frequencyPenalty") or config.get("presencePenalty"), "Penalty is not enabled for this model")
    within(config.get("temperature"), 0, 2, "temperature")
    schemas.openapi(config.get("responseSchema", {}), "generation_config.response_schema")
    as_json = config.get("responseMimeType") == "application/json"
    forbid(config.keys() & {"responseSchema", "responseJsonSchema"} and not as_json, "A schema needs a JSON mime type.")
    mixed = as_json and declarations(body) and version(model) < 3
    forbid(mixed, "Function calling with a response mime type: 'application/json' is unsupported")
    only(thinking, "includeThoughts thinkingBudget thinkingLevel", "generation_config.thinking_config")
    forbid(thinking and version(model) < 2.5, "Thinking is not supported by this model.")
    if "thinkingLevel" in thinking:
        require(version(model) >= 3, "Thinking level is not supported for this model.")
        forbid("thinkingBudget" in thinking, "You can only set only one of thinking budget and thinking level.")
        levels = next(words for pattern, words in _LEVELS if re.match(pattern, model))
        one_of(thinking["thinkingLevel"].upper(), levels.split(), "thinking_level")
    budget = thinking.get("thinkingBudget")
    always = "-pro" in model or model in ("gemini-2.5-flash", "gemini-3.5-flash-lite")
    forbid(budget == 0 and always, "Budget 0 is invalid. This model only works in thinking mode.")
    if budget not in (0, -1):
        least = 512 if model.startswith("gemini-2.5-flash-lite") else 128 if "-pro" in model else 1
        within(budget, least, 32_768, "thinking_budget")


def _check_tools(body: Json) -> None:
    functions = declarations(body)
    within(len(functions), 0, 512, "function_declarations")
    unique((function["name"] for function in functions), "Function declarations")
    for index, function in enumerate(functions):
        where = f"tools[0].function_declarations[{index}]"
        only(function, "name description parameters parametersJsonSchema response responseJsonSchema", where)
        matches(function["name"], _NAME, f"{where}.name")
        schemas.openapi(function.get("parameters", {}), f"{where}.parameters")
        if "parametersJsonSchema" in function:
            forbid("parameters" in function, f"{where}: parameters and parameters_json_schema are exclusive.")
            schemas.object_root(function["parametersJsonSchema"], where, unions=True)
    if calling := body.get("toolConfig", {}).get("functionCallingConfig"):
        only(calling, "mode allowedFunctionNames", "tool_config.function_calling_config")
        one_of(calling["mode"], ("AUTO", "NONE", "ANY", "VALIDATED"), "mode")
        require(functions, "Function calling config is set without function_declarations.")
        for name in calling.get("allowedFunctionNames", ()):
            require(calling["mode"] in ("ANY", "VALIDATED"), "allowed_function_names needs the mode ANY.")
            one_of(name, [function["name"] for function in functions], "allowed_function_names")


def _check_history(contents: list[Json]) -> None:
    require(contents, "GenerateContentRequest.contents: contents is not specified")
    waiting: list[str] = []
    previous = None
    for index, content in enumerate(contents):
        where, role, parts = f"contents[{index}]", content.get("role", "user"), content["parts"]
        only(content, "role parts", where)
        one_of(role, ("user", "model"), f"{where}.role")
        require(parts, f"{where}.parts: contents.parts must not be empty.")
        for part in parts:
            _check_part(part, role, f"{where}.parts")
        answered = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
        require(answered == waiting, f"{where}: the function responses must match the calls before them, {waiting}.")
        waiting = [part["functionCall"]["name"] for part in parts if "functionCall" in part]
        forbid(waiting and previous != "user", f"{where}: a call turn must follow a user or function response turn.")
        previous = role
    forbid(waiting, f"The function calls {waiting} have no function response turn.")


def _check_part(part: Json, role: str, where: str) -> None:
    only(part, " ".join([*_DATA, "thought", "thoughtSignature"]), where)
    require(len(part.keys() & _DATA) == 1, f"{where}: required oneof field 'data' must have one initialized field")
    if call := part.get("functionCall"):
        only(call, "name args id", f"{where}.function_call")
        require(role == "model" and call["name"], f"{where}: a function call has a name, and the role 'model'.")
        require(isinstance(call.get("args", {}), dict), f"{where}.function_call.args: expected a Struct.")
    if result := part.get("functionResponse"):
        only(result, "name response id parts", f"{where}.function_response")
        require(isinstance(result["response"], dict), f"{where}.function_response.response: expected a Struct.")
        forbid(_refers(result["response"]), f"{where}: the name that `$ref` refers to matches no display_name.")
    if "inlineData" in part:
        require(part["inlineData"]["mimeType"] and part["inlineData"]["data"], f"{where}.inline_data is empty.")


def _refers(value: Any) -> bool:
    if isinstance(value, dict):
        return "$ref" in value or any(map(_refers, value.values()))
    return isinstance(value, list) and any(map(_refers, value))


def _check_signatures(request: Received, contents: list[Json]) -> None:
    unsigned = None
    for index, content in enumerate(contents):
        parts = content["parts"]
        for signature in (part["thoughtSignature"] for part in parts if "thoughtSignature" in part):
            standard = signature.replace("-", "+").replace("_", "/")  # Google's SDK returns it in URL-safe base64.
            require(signature in _PLACEHOLDERS or request.issued(standard), "Corrupted thought signature.")
        calls = [part for part in parts if "functionCall" in part]
        if calls and "thoughtSignature" not in calls[0]:
            unsigned = f"contents[{index}]"
        elif content.get("role") != "model" and not any("functionResponse" in part for part in parts):
            unsigned = None  # Earlier turns are not checked.
    forbid(unsigned and version(request.model) >= 3, f"{unsigned}: Function call is missing a thought_signature.")
