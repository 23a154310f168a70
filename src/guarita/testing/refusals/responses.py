"""What OpenAI refuses on Responses."""

from guarita.testing.refusals import openai
from guarita.testing.refusals.base import Refusal, forbid, matches, one_of, only, require, within
from guarita.testing.request import Json, Received

_FIELDS = (
    "model input instructions include max_output_tokens max_tool_calls metadata parallel_tool_calls prompt_cache_key "
    "prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier store stream "
    "stream_options temperature text tool_choice tools top_logprobs top_p truncation user"
)
_ITEMS = {
    "message": "role content phase",
    "reasoning": "summary content encrypted_content",
    "function_call": "call_id name arguments",
    "function_call_output": "call_id output",
}

# The items of a reply that reasoned have ids of the form `fc_<REASONED><the reply's key>_<position>`.
REASONED = "0f0e"


def thinks(request: Received) -> bool:
    return openai.reasons(request.model, request.body.get("reasoning", {}).get("effort"))


def items(body: Json) -> list[Json]:
    given = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    return [{"type": "message", **item} for item in given]


def chosen(body: Json) -> list[str]:
    choice = body.get("tool_choice")
    return [tool["name"] for tool in choice.get("tools", [choice])] if isinstance(choice, dict) else []


def check(request: Received) -> None:
    body = request.body
    only(body, _FIELDS)
    only(body.get("reasoning", {}), "effort summary context mode", "reasoning")
    openai.check_settings(body, body.get("reasoning", {}).get("effort"), "reasoning.effort")
    within(body.get("max_output_tokens"), 16, 2**31, "max_output_tokens")
    for index, tool in enumerate(body.get("tools", ())):
        only(tool, "type name description parameters strict", f"tools[{index}]")
        openai.check_function(tool, f"tools[{index}]")
    if isinstance(body.get("tool_choice"), str):
        one_of(body["tool_choice"], ("none", "auto", "required"), "tool_choice")
    openai.check_choice(body, [tool["name"] for tool in body.get("tools", ())], chosen(body))
    only(body.get("text", {}), "format verbosity", "text")
    if (output := body.get("text", {}).get("format", {})).get("type") == "json_schema":
        openai.check_output_schema(output, "text.format")
    history = items(body)
    require(history, "'input' must not be empty.", "input")
    for index, item in enumerate(history):
        _check_item(item, f"input[{index}]")
    _check_pairs(history)
    _check_reasoning(request, history)


def _check_item(item: Json, where: str) -> None:
    kind = item["type"]
    one_of(kind, _ITEMS, f"{where}.type")
    only(item, f"type id status {_ITEMS[kind]}", where)
    if kind == "message":
        one_of(item["role"], ("system", "developer", "user", "assistant"), f"{where}.role")
        matches(item.get("id", "msg"), "msg.*", f"{where}.id")
        _check_parts(item["content"], item["role"] == "assistant", f"{where}.content")
    elif kind == "function_call":
        matches(item.get("id", "fc"), "fc.*", f"{where}.id")
        matches(item["call_id"], ".{1,64}", f"{where}.call_id")
        matches(item["name"], "[a-zA-Z0-9_-]+", f"{where}.name")
        require(isinstance(item["arguments"], str), f"{where}.arguments: expected a string.")
    elif kind == "function_call_output":
        _check_parts(item["output"], False, f"{where}.output")
    else:
        require(isinstance(item["summary"], list), f"{where}.summary: expected an array.")


def _check_parts(content: str | list[Json], written: bool, where: str) -> None:
    for part in () if isinstance(content, str) else content:
        one_of(part["type"], ("output_text", "refusal") if written else ("input_text", "input_image"), f"{where}.type")
        only(part, "type text annotations logprobs refusal image_url detail prompt_cache_breakpoint", where)
        require(isinstance(part.get("image_url", ""), str), f"{where}.image_url: expected a string.")


def _check_pairs(history: list[Json]) -> None:
    waiting = set()
    for item in history:
        if item["type"] == "function_call":
            waiting.add(item["call_id"])
        elif item["type"] == "function_call_output":
            id = item["call_id"]
            require(id in waiting, f"No tool call found for function call output with call_id {id}.", "input")
            waiting.remove(id)
    forbid(waiting, f"No tool output found for function call {min(waiting, default='')}.", "input")


def _check_reasoning(request: Received, history: list[Json]) -> None:
    shown = set()
    for item, following in zip(history, [*history[1:], {}], strict=True):
        id = item.get("id", "")
        key = id.split("_")[1] if "_" in id else ""
        if item["type"] == "reasoning":
            shown.add(key)
            orphan = f"Item '{id}' of type 'reasoning' was provided without its required following item."
            require(following.get("id") and (request.issuer is None or key in following["id"]), orphan, "input")
            if not item.get("encrypted_content") and request.body.get("store") is False:
                raise Refusal(f"Item with id '{id}' not found. Items are not persisted when `store` is false.", 404)
            if item.get("encrypted_content") and not request.issued(item["encrypted_content"], id):
                message = f"The encrypted content for item {id} could not be verified."
                raise Refusal(message, code="invalid_encrypted_content")
        elif key.startswith(REASONED):
            require(key in shown, f"Item '{id}' was provided without its required 'reasoning' item.", "input")
