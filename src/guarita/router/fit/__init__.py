"""Fits a request to one endpoint, and notes whatever had to change."""

from msgspec import Struct

from guarita.catalog.models import Endpoint
from guarita.dialects.base import Prompt
from guarita.router.fit.history import as_text, fit_history
from guarita.router.fit.options import fit_options
from guarita.router.fit.settings import fit_format, fit_output_limit, fit_settings
from guarita.router.fit.thinking import fit_thinking, opening_call, thinks
from guarita.router.ids import had_no_state
from guarita.router.job import Job
from guarita.router.state import TurnState
from guarita.router.toolset import FittedTools
from guarita.wire.changes import Change
from guarita.wire.messages import Message


class Fitted(Struct, gc=False):
    prompt: Prompt
    tools: FittedTools
    thinking: bool
    max_tokens: int | None  # The caller's limit or the budget's cap; the prompt may hold a default instead.
    nudge: Message | None  # Added after the caller's last message.
    instruction: str | None  # Added to the system prompt.
    changes: list[Change]


def fit(
    job: Job, messages: list[Message], endpoint: Endpoint, cap: int | None = None, signed: TurnState | None = None
) -> Fitted:
    """`messages` is the job's history with this endpoint's reasoning state. `cap` is what a budget can afford.

    `signed` is the latest turn whose thinking is bound to the system prompt.
    """
    request, rules = job.request, endpoint.rules
    changes: list[Change] = []
    if "tools" not in endpoint.supported_parameters and any(message.tool_calls for message in messages):
        messages = as_text(messages)
        changes.append(Change("rewritten_history", "messages", "past calls and results were retold as text"))

    limit = cap or fit_output_limit(request, endpoint, changes)
    sent_limit = limit or (rules.default_max_tokens and (endpoint.max_output or rules.default_max_tokens))
    thinking = fit_thinking(job, messages, endpoint, sent_limit, changes)
    active = thinks(thinking, rules)
    opening = opening_call(messages) if active and rules.reasoning_format else None
    calls = opening.tool_calls if opening and opening.reasoning_details is None else None
    if calls and not had_no_state(calls[0].id, endpoint):
        changes.append(Change("lost_reasoning", "messages", "the turn goes on without reasoning from this endpoint"))

    prompt = Prompt(
        messages=messages,
        stream=bool(request.stream),
        max_tokens=sent_limit,
        thinking=thinking,
        cache_control=request.cache_control,
        settings=fit_settings(request, endpoint, active, changes),
    )
    tools, nudge = fit_options(prompt, job, endpoint, active, changes)
    prompt.response_format, instruction = fit_format(request.response_format, endpoint, bool(prompt.tools), changes)
    if signed and signed.instruction != instruction:
        words = f"<system>For this reply only: {instruction or 'an answer in text need not be JSON.'}</system>"
        nudge, instruction = Message("user", f"{nudge.text}\n{words}" if nudge else words), signed.instruction
    prompt.messages = fit_history([*messages, nudge] if nudge else messages, tools, rules, instruction, changes)
    return Fitted(prompt, tools, active, limit, nudge, instruction, changes)
