"""Which tools an endpoint is shown, and how it is told to use them. `router.gate` checks that it obeyed."""

import msgspec
from msgspec import Raw

from guarita.catalog.models import Endpoint
from guarita.dialects.base import Prompt
from guarita.router.job import Choice, Job
from guarita.router.toolset import FittedTools, Toolset, load_tools
from guarita.wire.changes import Change
from guarita.wire.messages import Message
from guarita.wire.tools import Function, Tool


def fit_options(
    prompt: Prompt, job: Job, endpoint: Endpoint, thinking: bool, changes: list[Change]
) -> tuple[FittedTools, Message | None]:
    """Fills in the prompt's tools and choice. Also returns a closing instruction, if one stands in for the choice."""
    rules, choice, toolset = endpoint.rules, job.choice, job.tools
    if not toolset:
        if rules.history_needs_tools and (past := _tools_of(prompt.messages)):
            fitted = past.fit(endpoint)
            prompt.tools, prompt.choice = fitted.wire, "none"
            return fitted, None
        return toolset.fit(endpoint), None

    offered = rules.tool_choices if "tool_choice" in endpoint.supported_parameters else ()
    if thinking and not rules.forced_choice_while_thinking:
        offered = ("none",) if "none" in offered else ()
    mode = choice.mode
    if mode == "named" and "named" not in offered and "required" in offered:
        mode = "required"
    # Showing only the allowed tools is the surest way, but bound thinking does not survive a changed list.
    limited = bool(choice.allowed) and mode != "named"
    if choice.allowed and limited and not rules.binds_thinking:
        toolset, limited = toolset.subset(choice.allowed), False

    fitted = toolset.fit(endpoint)
    changes += fitted.changes
    if mode == "none" and "none" not in offered:
        changes.append(Change("emulated_parameter", "tool_choice", "the tools were left out"))
        return fitted, None
    prompt.tools, prompt.strict = fitted.wire, fitted.strict
    prompt.parallel = _parallel(job.request.parallel_tool_calls, endpoint, changes)
    native = mode == "auto" or mode in offered
    if native:
        prompt.choice = mode
        prompt.chosen = fitted.alias(choice.allowed[0]) if mode == "named" and choice.allowed else None
    if native and not limited:
        return fitted, None
    changes.append(Change("emulated_parameter", "tool_choice", "asked for by instruction, then checked"))
    return fitted, Message("user", in_words(choice, fitted))


def in_words(choice: Choice, tools: FittedTools) -> str:
    names = " or ".join(map(tools.alias, choice.allowed or ()))
    if choice.forced:
        return f"<system>Reply now by calling {names or 'one of your tools'}, not in text.</system>"
    return f"<system>For this reply, call no tool{f' other than {names}' if names else ''}.</system>"


def _parallel(wanted: bool | None, endpoint: Endpoint, changes: list[Change]) -> bool | None:
    switch = endpoint.rules.parallel_switch
    if switch == "always":
        return wanted is not False
    if switch == "optional":
        return wanted
    if wanted is False:
        changes.append(Change("emulated_parameter", "parallel_tool_calls", "only the first call is delivered"))
    return None


def _tools_of(messages: list[Message]) -> Toolset | None:
    """Bare declarations for an API that refuses past calls to tools that it was not shown."""
    names = {call.function.name or "unnamed": None for message in messages for call in message.tool_calls or ()}
    return load_tools(Raw(msgspec.json.encode([Tool(Function(name)) for name in names]))) if names else None
