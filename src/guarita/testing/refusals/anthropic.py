"""What Anthropic refuses on Messages."""

import re
from typing import Any, NamedTuple

from guarita.testing.refusals import schemas
from guarita.testing.refusals.base import Refusal, forbid, matches, one_of, only, require, unique, within
from guarita.testing.request import Json, Received

_FIELDS = (
    "model max_tokens messages system cache_control inference_geo metadata output_config service_tier speed "
    "stop_sequences stream temperature top_p top_k thinking tool_choice tools"
)
_TOOL = "type name description input_schema strict cache_control defer_loading eager_input_streaming input_examples"
_BLOCKS = {
    "text": "text citations cache_control",
    "image": "source cache_control",
    "tool_use": "id name input caller cache_control",
    "tool_result": "tool_use_id content is_error cache_control",
    "tool_reference": "tool_name",
    "thinking": "thinking signature",
    "redacted_thinking": "data",
}
_BINDING_BETA = "thinking-binding-controls-2026-08-01"


class Claude(NamedTuple):
    family: str
    version: float

    @classmethod
    def named(cls, model: str) -> "Claude":
        if found := re.fullmatch(r"claude-(haiku|sonnet|opus|fable|mythos)-(\d)(?:-(\d))?(?:-\d{8}|-latest)?", model):
            return cls(found[1], float(f"{found[2]}.{found[3] or 0}"))
        if found := re.match(r"claude-(\d)(?:-(\d))?-([a-z]+)", model):
            return cls(found[3], float(f"{found[1]}.{found[2] or 0}"))
        return cls("mythos", 5) if model.startswith("claude-mythos") else cls("", 4.5)

    @property
    def never_forced(self) -> bool:
        return self.version >= 5.1 and self.family != "haiku"

    @property
    def binds_thinking(self) -> bool:
        return self.version >= 5.1 and self != ("mythos", 5.1)

    @property
    def thinking_types(self) -> list[str]:
        if self == ("sonnet", 5.5):
            return ["adaptive", "between_tools"]
        if self.never_forced or self.family in ("fable", "mythos"):
            return ["adaptive"]
        return ["disabled"] + ["enabled"] * (3.7 <= self.version <= 4.6) + ["adaptive"] * (self.version >= 4.6)

    @property
    def efforts(self) -> list[str]:
        if self.version < 4.6:
            return ["low", "medium", "high"] * (self == ("opus", 4.5))
        return ["low", "medium", "high", "max"] + ["xhigh"] * (self.version >= 4.7)


def thinking_type(request: Received) -> str:
    default = "adaptive" if Claude.named(request.model).version >= 5 else "disabled"
    return str(request.body.get("thinking", {"type": default})["type"])


def thinks(request: Received) -> bool:
    return thinking_type(request) in ("enabled", "adaptive") and not _forced(request.body)


def blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def turns(body: Json) -> list[tuple[str, list[Json]]]:
    """The messages as the API reads them: neighbours of one role are merged."""
    merged: list[tuple[str, list[Json]]] = []
    for message in body["messages"]:
        if not merged or merged[-1][0] != message["role"]:
            merged.append((message["role"], []))
        merged[-1][1].extend(blocks(message["content"]))
    return merged


def prefix(request: Received, length: int) -> Any:
    """What a thinking block is bound to: all that came before it, less cache marks and other thinking."""

    def plain(content: str | list[Json]) -> list[Json]:
        return [
            {key: plain(value) if key == "content" else value for key, value in block.items() if key != "cache_control"}
            for block in blocks(content)
            if block.get("type") != "thinking"
        ]

    body = request.body
    history = [(role, plain(content)) for role, content in turns(body)[:length]]
    return [plain(body.get("system", [])), plain(body.get("tools", [])), history]


def signature(request: Received, thinking: str) -> str:
    bound = Claude.named(request.model).binds_thinking
    return request.sign(thinking) + ("." + request.sign(prefix(request, len(turns(request.body)))) if bound else "")


def check(request: Received) -> None:
    body, claude = request.body, Claude.named(request.model)
    if request.provider == "anthropic" and not claude.family:
        raise Refusal(f"model: {request.model}", 404)
    only(body, _FIELDS)
    within(body["max_tokens"], 1, 128_000 if claude.version >= 4.6 else 64_000, "max_tokens")
    _check_thinking(request, claude)
    _check_sampling(request, claude)
    _check_tools(body, claude)
    _check_history(body, claude)
    _check_thinking_blocks(request, claude)
    marked = [*body.get("tools", ()), *blocks(body.get("system", [])), body]
    marked += (block for _, content in turns(body) for outer in content for block in (outer, *_inner(outer)))
    marks = sum(bool(block.get("cache_control")) for block in marked)
    forbid(marks > 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")


def _forced(body: Json) -> bool:
    return body.get("tool_choice", {}).get("type") in ("any", "tool")


def _inner(block: Json) -> list[Json]:
    return block["content"] if isinstance(block.get("content"), list) else []


def _check_thinking(request: Received, claude: Claude) -> None:
    body, kind = request.body, thinking_type(request)
    thinking = body.get("thinking", {})
    one_of(kind, claude.thinking_types, "thinking.type")
    extras = {"enabled": "budget_tokens display block_binding", "adaptive": "display block_binding"}
    only(thinking, f"type {extras.get(kind, '')}", "thinking")
    beta = _BINDING_BETA in request.headers.get("anthropic-beta", "")
    forbid("block_binding" in thinking and not beta, "thinking.block_binding: Extra inputs are not permitted")
    if kind == "enabled":
        within(thinking["budget_tokens"], 1024, body["max_tokens"] - 1, "thinking.budget_tokens")
        forbid(_forced(body), "Thinking may not be enabled when tool_choice forces tool use.")
    forbid(_forced(body) and claude.never_forced, 'tool_choice: "tool" and "any" are not supported for this model.')
    only(body.get("output_config", {}), "effort format", "output_config")
    if effort := body.get("output_config", {}).get("effort"):
        one_of(effort, claude.efforts, "output_config.effort")


def _check_sampling(request: Received, claude: Claude) -> None:
    body, version = request.body, request.headers.get("anthropic-version")
    one_of(version, ("2023-06-01", "2026-10-21"), "anthropic-version")
    sent = sorted(body.keys() & {"temperature", "top_p", "top_k"})
    forbid(sent and (version != "2023-06-01" or claude.version >= 4.7), f"{sent} is not supported for this model.")
    within(body.get("temperature"), 0, 1, "temperature")
    both = "temperature" in body and "top_p" in body and claude.version >= 4.1
    forbid(both, "`temperature` and `top_p` cannot both be specified for this model.")
    if thinking_type(request) != "disabled":
        require(body.get("temperature", 1) == 1, "`temperature` may only be set to 1 when thinking is enabled.")
        forbid("top_k" in body or body.get("top_p", 1) < 0.95, "`top_k` and `top_p` must be unset while thinking.")


def _check_tools(body: Json, claude: Claude) -> None:
    tools, strict = body.get("tools", []), []
    for index, tool in enumerate(tools):
        only(tool, _TOOL, f"tools.{index}")
        matches(tool["name"], "[a-zA-Z0-9_-]{1,128}", f"tools.{index}.name")
        require(isinstance(tool.get("description", ""), str), f"tools.{index}.description: expected a string.")
        schemas.anthropic_input(tool["input_schema"], f"tools.{index}.input_schema")
        if tool.get("strict"):
            strict.append(schemas.anthropic_strict(tool["input_schema"], f"tools.{index}.input_schema"))
    unique((tool["name"] for tool in tools), "Tool names")
    roomy = claude.version >= 5.6
    within(len(strict), 0, 256 if roomy else 20, "strict tools")
    if output := body.get("output_config", {}).get("format"):
        only(output, "type schema", "output_config.format")
        strict.append(schemas.anthropic_strict(output["schema"], "output_config.format.schema"))
    forbid(strict and claude.version < 4.1, "This model does not support strict tools or an output format.")
    if not roomy:
        within(sum(optional for optional, _ in strict), 0, 24, "optional parameters in strict schemas")
        within(sum(unions for _, unions in strict), 0, 16, "union-typed parameters in strict schemas")
    if choice := body.get("tool_choice"):
        one_of(choice["type"], ("auto", "any", "tool", "none"), "tool_choice.type")
        extras = {"none": "", "tool": "name disable_parallel_tool_use"}
        only(choice, f"type {extras.get(choice['type'], 'disable_parallel_tool_use')}", "tool_choice")
        require(tools, "tool_choice may only be specified while providing tools.")
        if choice["type"] == "tool":
            one_of(choice["name"], [tool["name"] for tool in tools], "tool_choice.name")


def _check_history(body: Json, claude: Claude) -> None:
    require(body["messages"], "messages: at least one message is required")
    require(all(message["content"] for message in body["messages"]), "All messages must have non-empty content.")
    for block in blocks(body.get("system") or []):
        one_of(block["type"], ["text"], "system.type")
        _check_block(block, "system")
    for index, message in enumerate(body["messages"]):
        only(message, "role content", f"messages.{index}")
    waiting: list[str] = []
    ids = []
    for index, (role, content) in enumerate(turns(body)):
        where = f"messages.{index}"
        one_of(role, ("user", "assistant", *["system"] * (claude.version >= 4.8 and index > 0)), f"{where}.role")
        for block in content:
            theirs = ("image", "tool_result") if role == "user" else ("tool_use", "thinking", "redacted_thinking")
            one_of(block["type"], ("text", *theirs), f"{where}.content.type")
            _check_block(block, where)
        results = [block.get("tool_use_id") for block in content[: len(waiting)]]
        require(set(results) == set(waiting), f"{where}: `tool_use` ids need `tool_result` blocks first: {waiting}.")
        stray = [block["tool_use_id"] for block in content[len(waiting) :] if block["type"] == "tool_result"]
        forbid(stray, f"{where}: unexpected `tool_use_id` found in `tool_result` blocks: {stray}.")
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        ids += waiting
    forbid(waiting, f"`tool_use` ids were found without `tool_result` blocks immediately after: {waiting}.")
    unique(ids, "`tool_use` ids")
    forbid(ids and not body.get("tools"), "Requests with `tool_use` or `tool_result` blocks must define `tools`.")
    prefilled = body["messages"][-1]["role"] == "assistant"
    forbid(prefilled and claude.version >= 4.6, "This model does not support assistant message prefill.")


def _check_block(block: Json, where: str) -> None:
    one_of(block["type"], _BLOCKS, f"{where}.content.type")
    only(block, f"type {_BLOCKS[block['type']]}", f"{where}.content")
    match block["type"]:
        case "text":
            require(block["text"].strip(), f"{where}: text content blocks must contain non-whitespace text")
        case "image" if block["source"]["type"] == "base64":
            one_of(block["source"]["media_type"], [f"image/{kind}" for kind in ("jpeg", "png", "gif", "webp")], where)
        case "image":
            matches(block["source"]["url"], "https?://.+", f"{where}.source.url")
        case "tool_use":
            matches(block["id"], "[a-zA-Z0-9_-]+", f"{where}.tool_use.id")
            matches(block["name"], ".{1,200}", f"{where}.tool_use.name")
            require(isinstance(block["input"], dict), f"{where}.tool_use.input: Input should be a valid dictionary")
        case "tool_result":
            for inner in _inner(block):
                _check_block(inner, where)


def _check_thinking_blocks(request: Received, claude: Claude) -> None:
    binding = request.body.get("thinking", {}).get("block_binding", {})
    bound = claude.binds_thinking and binding.get("prefix_mismatch_behavior") != "drop_block"
    opener = None  # The assistant's first message since the user last spoke.
    for index, (role, content) in enumerate(turns(request.body)):
        if role == "assistant":
            opener = opener or content
        elif content[0]["type"] != "tool_result":
            opener = None
        for position, block in enumerate(content):
            where = f"messages.{index}.content.{position}"
            if block["type"] == "redacted_thinking":
                require(request.issued(block["data"]), f"{where}: Invalid `data` in `redacted_thinking` block")
            elif block["type"] == "thinking":
                own, _, tie = block["signature"].partition(".")
                require(request.issued(own, block["thinking"]), f"{where}: Invalid `signature` in `thinking` block")
                forbid(position and request.issuer, f"{where}: `thinking` blocks cannot be moved or modified.")
                moved = bound and tie and not request.issued(tie, prefix(request, index))
                forbid(moved, f"{where}: The `thinking` block is bound to a different conversation.")
    if opener and thinking_type(request) == "enabled":
        kept = opener[0]["type"] in ("thinking", "redacted_thinking")
        require(kept, "When `thinking` is enabled, a final `assistant` message must start with a thinking block.")
