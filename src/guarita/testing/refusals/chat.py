"""What OpenAI, Mistral, DeepSeek and Qwen refuse on Chat Completions. Any other host gets the common checks."""

import re

from guarita.testing.refusals import openai, schemas
from guarita.testing.refusals.base import Refusal, UnknownField, forbid, matches, one_of, only, require, unique, within
from guarita.testing.request import Json, Received, is_json_object

_OPENAI_FIELDS = (
    "model messages frequency_penalty logit_bias logprobs max_completion_tokens max_tokens metadata modalities n "
    "parallel_tool_calls prediction presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention "
    "reasoning_effort response_format safety_identifier seed service_tier stop store stream stream_options "
    "temperature tool_choice tools top_logprobs top_p user verbosity"
)
_MISTRAL_FIELDS = (
    "model messages temperature top_p top_k max_tokens min_tokens stream stop random_seed metadata response_format "
    "tools tool_choice presence_penalty frequency_penalty repetition_penalty logprobs top_logprobs n prediction "
    "parallel_tool_calls reasoning_effort prompt_mode prompt_cache_key service_tier safe_prompt"
)
_MISTRAL_MESSAGE = {"system": "", "user": "", "assistant": "tool_calls prefix", "tool": "tool_call_id name"}
_MISTRAL_EFFORTS = (
    (r"mistral-large-(4|latest)", "low medium high"),
    (r"mistral-(small|medium)(-latest|-26|-3|-4|$)|magistral-.*latest", "none high"),
    (r"mistral|ministral|magistral|codestral|devstral|pixtral|voxtral|open-", ""),
    (r"", "none low medium high xhigh"),  # Other makers' models, hosted.
)
_OPEN_WEIGHT_QWEN3 = r"qwen3-[\d.]+b(-a\d+b)?$"


def thinks(request: Received) -> bool:
    body, model = request.body, request.model
    effort = body.get("reasoning_effort")
    match request.provider:
        case "openai":
            return openai.reasons(model, effort)
        case "mistral":
            return model.startswith("magistral") or effort not in (None, "none")
        case "deepseek":
            default = "disabled" if model == "deepseek-chat" else "enabled"
            return effort != "none" and body.get("thinking", {"type": default})["type"] == "enabled"
        case "qwen":
            by_default = re.match(rf"qwen(3\.[5-9]|[4-9])|qwq|qvq|.*thinking|{_OPEN_WEIGHT_QWEN3}", model)
            return bool(body.get("enable_thinking", by_default))
    return False


def check(request: Received) -> None:
    body = request.body
    require(body["model"] and body["messages"], "'model' and 'messages' must not be empty.")
    forbid(body.get("tools") == [], "Invalid 'tools': empty array.", "tools")
    _check_history(body["messages"])
    host = {"openai": _openai, "mistral": _mistral, "deepseek": _deepseek, "qwen": _qwen}.get(request.provider)
    if host is not None:
        host(request, body)
        openai.check_choice(body, [function["name"] for function in functions(body)], chosen(body))


def functions(body: Json) -> list[Json]:
    return [tool["function"] for tool in body.get("tools") or ()]


def chosen(body: Json) -> list[str]:
    """The tools that `tool_choice` names."""
    choice = body.get("tool_choice")
    if not isinstance(choice, dict):
        return []
    return [tool["function"]["name"] for tool in choice.get("allowed_tools", {"tools": [choice]})["tools"]]


def _check_history(messages: list[Json]) -> None:
    waiting: list[str] = []
    for index, message in enumerate(messages):
        where, role = f"messages[{index}]", message["role"]
        if role == "tool":
            id = message["tool_call_id"]
            require(id in waiting, f"{where}: a 'tool' message must answer a preceding call, and {id} does not.")
            waiting.remove(id)
        else:
            forbid(waiting, f"{where}: these tool_call_ids did not have response messages: {waiting}.")
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
            unique(waiting, "Tool call ids")
        forbid(message.get("tool_calls") == [], f"Invalid '{where}.tool_calls': empty array.")
        forbid(message.get("content") is None and not message.get("tool_calls"), f"{where}: 'content' is required.")
        for call in message.get("tool_calls") or ():
            require(isinstance(call["function"]["arguments"], str), f"{where}: 'arguments' must be a string.")
    forbid(waiting, f"These tool_call_ids did not have response messages: {waiting}.")


def _check_parts(message: Json, where: str, *, others: tuple[str, ...] = ()) -> None:
    """Only a user sends images."""
    for part in _parts(message):
        allowed = ("text", "image_url") if message["role"] == "user" else ("text", *others)
        one_of(part["type"], allowed, f"{where}.content.type")


def _parts(message: Json) -> list[Json]:
    content = message.get("content")
    return content if isinstance(content, list) else []


def _check_plain_choice(request: Received, *words: str) -> None:
    """A word or one named function, from a host that has no `allowed_tools`."""
    choice = request.body.get("tool_choice", "auto")
    one_of(choice["type"] if isinstance(choice, dict) else choice, ("auto", "none", "function", *words), "tool_choice")


def _no_forcing_while_thinking(request: Received) -> None:
    forced = request.body.get("tool_choice", "auto") not in ("auto", "none")
    forbid(forced and request.thinking, "Thinking mode does not support this tool_choice.", "tool_choice")


def _openai(request: Received, body: Json) -> None:
    model, effort = request.model, body.get("reasoning_effort")
    only(body, _OPENAI_FIELDS)
    if re.search("-pro|codex|deep-research", model):
        raise Refusal("This model is only supported in v1/responses and not in v1/chat/completions.", 404)
    openai.check_settings(body, effort, "reasoning_effort")
    forbid(effort == "max", "'reasoning_effort' does not support 'max' on this endpoint.", "reasoning_effort")
    if openai.efforts(model)[1] and "max_tokens" in body:
        raise openai.unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
    if re.match("o[34]", model) and "stop" in body:
        raise openai.unsupported("stop")
    forbid("stream_options" in body and not request.stream, "'stream_options' needs 'stream'.", "stream_options")
    if request.thinking and re.match(r"gpt-5\.[46]|gpt-6" + (r"|gpt-5\.5" if effort else ""), model):
        forbid(body.get("tools"), f"Function tools with reasoning are not supported for {model}. Use /v1/responses.")
    within(len(functions(body)), 0, 128, "tools")
    for index, tool in enumerate(body.get("tools", ())):
        only(tool, "type function", f"tools[{index}]")
        openai.check_function(tool["function"], f"tools[{index}].function")
    if isinstance(body.get("tool_choice"), str):
        one_of(body["tool_choice"], ("none", "auto", "required"), "tool_choice")
    if "json_schema" in body.get("response_format", {}):
        openai.check_output_schema(body["response_format"]["json_schema"], "response_format.json_schema")
    for index, message in enumerate(body["messages"]):
        where = f"messages[{index}]"
        instructs = () if model.startswith("o1-mini") else ("system", "developer")
        one_of(message["role"], (*instructs, "user", "assistant", "tool"), f"{where}.role")
        _check_parts(message, where, others=("refusal",))
        for call in message.get("tool_calls") or ():
            one_of(call["type"], ["function"], f"{where}.tool_calls.type")
            matches(call["id"], ".{1,40}", f"{where}.tool_calls.id")
            matches(call["function"]["name"], "[a-zA-Z0-9_-]+", f"{where}.tool_calls.function.name")


def _mistral(request: Received, body: Json) -> None:
    try:
        _mistral_fields(body)
    except UnknownField as unknown:
        raise Refusal("Extra inputs are not permitted", 422, "extra_forbidden", unknown.param) from None
    _check_plain_choice(request, "any", "required")
    within(body.get("temperature"), 0, 1.5, "temperature")
    if "reasoning_effort" in body:
        allowed = next(words for pattern, words in _MISTRAL_EFFORTS if re.match(pattern, request.model))
        one_of(body["reasoning_effort"], allowed.split(), "reasoning_effort")
    for function in functions(body):
        matches(function["name"], openai.NAME, "tools.function.name")
        schemas.object_root(function["parameters"], function["name"], unions=True)
    previous = None
    for index, message in enumerate(body["messages"]):
        role, calls = message["role"], message.get("tool_calls") or ()
        forbid(previous == "tool" and role in ("user", "system"), f"Unexpected role '{role}' after role 'tool'")
        empty = role == "assistant" and not (calls or message["content"])
        forbid(empty, "Assistant message must have either content or tool_calls, but not none.")
        _check_parts(message, f"messages[{index}]", others=("thinking",))
        for call in calls:
            matches(call["id"], "[a-zA-Z0-9]{9}", f"messages[{index}].tool_calls.id")
            matches(call["function"]["name"], openai.NAME, f"messages[{index}].tool_calls.function.name")
        previous = role
    last = body["messages"][-1]
    require(last["role"] in ("user", "tool") or last.get("prefix"), "Expected last role User or Tool, or a prefix.")


def _mistral_fields(body: Json) -> None:
    only(body, _MISTRAL_FIELDS)
    for index, tool in enumerate(body.get("tools", ())):
        only(tool, "type function", f"tools.{index}")
        only(tool["function"], "name description parameters strict", f"tools.{index}.function")
    for index, message in enumerate(body["messages"]):
        one_of(message["role"], _MISTRAL_MESSAGE, f"messages.{index}.role")
        only(message, f"role content {_MISTRAL_MESSAGE[message['role']]}", f"messages.{index}")
        for part in _parts(message):
            only(part, "type text image_url thinking signature closed", f"messages.{index}.content")
        for call in message.get("tool_calls") or ():
            only(call, "id type index function", f"messages.{index}.tool_calls")


def _deepseek(request: Received, body: Json) -> None:
    _check_plain_choice(request, "required")
    _no_forcing_while_thinking(request)
    one_of(body.get("response_format", {"type": "text"})["type"], ("text", "json_object"), "response_format.type")
    unique((function["name"] for function in functions(body)), "Tool names")
    for function in functions(body):
        matches(function["name"], "[a-zA-Z0-9_-]{1,128}", "tools.function.name")
        if "parameters" in function:
            schemas.object_root(function["parameters"], function["name"], unions=True)
    messages = body["messages"]
    asked = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=-1)
    for index, message in enumerate(messages):
        where, role = f"messages[{index}]", message["role"]
        one_of(role, ("system", "user", "assistant", "tool"), f"{where}.role")
        forbid(role in ("system", "assistant") and _parts(message), f"{where}.content: expected a string.")
        _check_parts(message, where)
        if request.thinking and index > asked and message.get("tool_calls"):
            kept = message.get("reasoning_content") is not None
            require(kept, f"{where}: the `reasoning_content` in the thinking mode must be passed back to the API.")


def _qwen(request: Received, body: Json) -> None:
    model = request.model
    _no_forcing_while_thinking(request)
    _check_plain_choice(request)
    if re.match(_OPEN_WEIGHT_QWEN3, model):
        forbid(request.thinking and not request.stream, "enable_thinking must be set to false for non-streaming calls")
    forbid(re.match("qwq|qvq", model) and not request.stream, "This model only support stream mode.")
    forbid("thinking" in model and not request.thinking, "The value of enable_thinking is restricted to True.")
    for function in functions(body):
        matches(function["name"], openai.NAME, "tools.function.name")
        forbid(function["name"] == "search", "Tool names are not allowed to be [search]")
    for index, message in enumerate(body["messages"]):
        one_of(message["role"], ("system", "user", "assistant", "tool"), f"messages[{index}].role")
        _check_parts(message, f"messages[{index}]")
        for call in message.get("tool_calls") or ():
            require(is_json_object(call["function"]["arguments"]), '"function.arguments" must be in JSON format.')
