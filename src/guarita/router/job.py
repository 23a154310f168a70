"""A request, checked and put in order once, before any endpoint is chosen."""

from typing import Literal

from msgspec import Struct

from guarita.catalog.prices import CacheWrites
from guarita.router.history import tidy
from guarita.router.toolset import Toolset, load_tools
from guarita.wire.changes import Change
from guarita.wire.errors import invalid
from guarita.wire.messages import CacheControl, ImagePart, Message
from guarita.wire.request import ChatRequest
from guarita.wire.tools import NamedChoice, ToolChoice

MAX_MESSAGES = 100_000

HOSTED = "Tools that a provider hosts and runs have their own contract and fees; Guarita serves only function tools."


class Choice(Struct, frozen=True, gc=False):
    """The caller's `tool_choice`, which holds whatever the endpoint does."""

    mode: Literal["auto", "none", "required", "named"] = "auto"
    allowed: tuple[str, ...] | None = None  # None is any tool. A named choice has one name here.

    @property
    def forced(self) -> bool:
        return self.mode in ("required", "named")


AUTO = Choice()
_FOR_AN_HOUR = CacheControl("ephemeral", "1h")


class Job(Struct, gc=False):
    request: ChatRequest
    messages: list[Message]
    tools: Toolset
    choice: Choice
    images: list[str]  # Their URLs.
    caching: CacheWrites  # The longest that it asks for.
    hides_reasoning: bool
    changes: list[Change]


def accept(request: ChatRequest) -> Job:
    """Raises a 400 that names what is wrong."""
    _refuse_other_features(request)
    if len(request.messages) > MAX_MESSAGES:
        raise invalid(f"A request can hold at most {MAX_MESSAGES:,} messages.", "messages")
    wanted = request.response_format
    if wanted and wanted.type == "json_schema" and not wanted.json_schema:
        raise invalid("`response_format.json_schema` is required for that type.", "response_format.json_schema")
    tools = load_tools(request.tools)
    changes: list[Change] = []
    messages = tidy(request.messages, changes)
    images, marks = [], [request.cache_control, *tools.cache_marks]
    for message in messages:
        if message.cache_control:
            marks.append(message.cache_control)
        if type(message.content) is list:
            images += [part.image_url.url for part in message.content if type(part) is ImagePart]
            marks += [getattr(part, "cache_control", None) for part in message.content]
    caching: CacheWrites = "1h" if _FOR_AN_HOUR in marks else "5m" if any(marks) else "none"
    hides_reasoning = request.include_reasoning is False or bool(request.reasoning and request.reasoning.exclude)
    return Job(
        request, messages, tools, _read_choice(request.tool_choice, tools), images, caching, hides_reasoning, changes
    )


def _refuse_other_features(request: ChatRequest) -> None:
    if request.plugins:
        raise invalid(f"`plugins` is not supported. {HOSTED}", "plugins")
    if request.web_search_options is not None:
        raise invalid(f"`web_search_options` is not supported. {HOSTED}", "web_search_options")
    if request.functions or request.function_call:
        raise invalid("`functions` and `function_call` are not supported. Use `tools` and `tool_choice`.", "functions")
    if request.n is not None and request.n > 1:
        raise invalid("`n` must be 1. Send one request for each reply that you want.", "n")
    if request.modalities and request.modalities != ["text"]:
        raise invalid('`modalities` must be ["text"]: Guarita returns text and tool calls.', "modalities")


def _read_choice(choice: ToolChoice | None, tools: Toolset) -> Choice:
    if choice is None or choice == "auto":
        return AUTO
    if isinstance(choice, str):
        if choice == "required" and not tools:
            raise invalid('`tool_choice` is "required", but the request has no `tools`.', "tool_choice")
        return Choice(choice)
    if isinstance(choice, NamedChoice):
        read = Choice("named", (choice.function.name,))
    else:
        read = Choice(choice.allowed_tools.mode, tuple(tool.function.name for tool in choice.allowed_tools.tools))
    if not read.allowed:
        raise invalid('`tool_choice.allowed_tools` lists no tool. To allow none, use "none".', "tool_choice")
    if unknown := set(read.allowed).difference(tools.names):
        raise invalid(f"`tool_choice` names {min(unknown)[:200]!r}, which is not in `tools`.", "tool_choice")
    return read
