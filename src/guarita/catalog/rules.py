"""What each model and host accepts on the wire. The values are in `rules.toml`; the defaults here suit an
OpenAI-compatible server of which nothing else is known."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import msgspec
from msgspec import Struct

from guarita.wire.request import Effort

DialectName = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]


class Rules(Struct, frozen=True, forbid_unknown_fields=True, cache_hash=True):
    # The API to use for this model when the configuration names no dialect for its provider.
    preferred_dialect: DialectName | None = None

    # Tools
    tool_name_pattern: str = r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}"
    reserved_tool_names: tuple[str, ...] = ()
    property_name_pattern: str | None = None
    max_tools: int | None = None
    schema_style: Literal["plain", "openai", "anthropic", "gemini"] = "plain"
    strict_tools: bool = False  # The provider can enforce a schema while it decodes.
    max_strict_tools: int | None = None
    max_strict_optionals: int | None = None
    max_strict_unions: int | None = None
    needs_repairs: bool = False  # Calls are parsed from free text, so streamed ones are held and checked first.
    call_markup: Literal["tool_call", "dsml"] | None = None  # How the model writes a call that its host missed.

    # Tool options
    tool_choices: tuple[Literal["none", "required", "named"], ...] = ("none", "required", "named")
    forced_choice_while_thinking: bool = True
    tools_while_thinking: bool = True
    parallel_switch: Literal["absent", "optional", "always"] = "optional"

    # History
    call_id_pattern: str = r"[a-zA-Z0-9_-]{1,40}"
    developer_role: bool = False
    system_messages: Literal["anywhere", "first"] = "anywhere"
    user_after_tool: bool = True
    images_in_results: bool = False
    history_needs_tools: bool = False
    message_names: bool = False

    # Reasoning
    thinking: Literal["optional", "default", "always"] = "optional"  # Off unless asked, on unless asked, or on.
    thinking_switch: Literal["effort", "budget", "adaptive", "thinking_type", "enable_thinking", "object"] = "effort"
    efforts: tuple[Effort, ...] = ("low", "medium", "high")
    min_thinking_budget: int = 0
    max_thinking_budget: int = 128_000
    thinking_needs_stream: bool = False
    thinking_needs_state: bool = False  # A tool turn whose reasoning is lost can only go on without thinking.
    binds_thinking: bool = False  # Thinking is signed together with the tools and messages before it.
    reasoning_format: str | None = None  # Of the state that the endpoint wants back. None: none. "*": any.

    # Other parameters
    sampling: Literal["always", "without_thinking", "never"] = "always"
    temperature_with_top_p: bool = True
    max_temperature: float = 2
    min_max_tokens: int = 1
    default_max_tokens: int | None = None  # Set where the API cannot do without one.
    response_formats: tuple[Literal["json_object", "json_schema"], ...] = ("json_object", "json_schema")
    format_with_tools: bool = True
    unsupported_settings: tuple[str, ...] = ()  # Never sent, whatever the catalog lists for the model.

    # What a budget must allow for
    added_tokens: int = 200  # The most that the provider adds to a prompt without tools.
    thinking_beyond_limit: int = 0  # The most tokens of reasoning, where the output limit does not count them.

    # Spelling, which only the dialects read
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    seed_field: Literal["seed", "random_seed"] = "seed"
    stream_options: bool = True  # A stream has usage only if this field asks for it.
    string_content: bool = True  # Text parts are joined, because a list is refused or misread.
    cache_control: bool = False  # A Chat endpoint takes Anthropic's cache marks.
    prefill_flag: bool = False  # A closing assistant message needs `prefix: true`.
    reasoning_echo: Literal["details", "reasoning_content", "thinking_chunks", "extra_content"] = "details"
    calls_need_reasoning: bool = False  # A turn with calls and no state gets the provider's stand-in for it.
    ask_for_state: bool = False  # Responses is asked to `include` its encrypted reasoning.
    thinking_off: Literal["disabled", "between_tools"] = "disabled"


class _Rule(Struct, forbid_unknown_fields=True):
    set: dict[str, Any] = {}
    unset: list[str] = []
    provider: list[str] | None = None
    dialect: DialectName | None = None
    model: str = ""


class _Table(Struct, forbid_unknown_fields=True):
    makers: dict[str, str]
    rule: list[_Rule]


@cache
def _table() -> _Table:
    parts = (files(__package__).joinpath(name).read_text("utf-8") for name in ("rules.toml", "rules_compatible.toml"))
    return msgspec.convert(tomllib.loads("\n".join(parts)), _Table)


def maker_of(model: str) -> str | None:
    """The provider whose rules a model follows on a host of which nothing is known."""
    return next((slug for slug, pattern in _table().makers.items() if re.search(pattern, model, re.I)), None)


def rules_for(
    provider: str | None, dialect: DialectName, model: str, overrides: Mapping[str, Any] | None = None
) -> Rules:
    """Every matching rule in the table's order, then the operator's own."""
    values: dict[str, Any] = {}
    for rule in _table().rule:
        if (
            (rule.provider is None or provider in rule.provider)
            and rule.dialect in (None, dialect)
            and re.search(rule.model, model, re.I)
        ):
            values = {name: value for name, value in values.items() if name not in rule.unset} | rule.set
    return msgspec.convert(values | dict(overrides or {}), Rules)
