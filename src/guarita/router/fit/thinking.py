"""Turns the several ways of asking for reasoning into what one model accepts."""

from typing import get_args

from guarita.catalog.models import Endpoint
from guarita.catalog.rules import Rules
from guarita.dialects.base import Thinking
from guarita.router.job import Job
from guarita.wire.changes import Change
from guarita.wire.errors import invalid
from guarita.wire.messages import Message
from guarita.wire.request import ChatRequest, Effort

OFF = Thinking("none", 0)

_ORDER: tuple[Effort, ...] = get_args(Effort)
# The share of the output limit that each effort may spend on thinking.
_SHARES: dict[Effort, float] = {"minimal": 0.1, "low": 0.2, "medium": 0.5, "high": 0.8, "xhigh": 0.95, "max": 0.95}
# Stands in for an absent limit. It is fixed because a budget that varies between turns empties the prompt cache.
_USUAL_OUTPUT = 16_384


def thinks(thinking: Thinking | None, rules: Rules) -> bool:
    return thinking.effort != "none" if thinking else rules.thinking != "optional"


def fit_thinking(
    job: Job, messages: list[Message], endpoint: Endpoint, max_tokens: int | None, changes: list[Change]
) -> Thinking | None:
    rules = endpoint.rules
    effort, budget = _asked(job.request)
    if effort and endpoint.supported_parameters.isdisjoint(("reasoning", "reasoning_effort")):
        if effort != "none":
            changes.append(Change("dropped_parameter", "reasoning", "the endpoint does not support it"))
        effort = None
    if effort is None and rules.thinking == "optional":
        return None

    if effort != "none" and (obstacle := _obstacle(job, messages, rules, max_tokens, asked=effort is not None)):
        if rules.thinking == "always":
            raise invalid(f"{endpoint.model_id} always reasons, and {endpoint.provider.name} {obstacle}.", "reasoning")
        changes.append(Change("adjusted_parameter", "reasoning", f"turned off: the endpoint {obstacle}"))
        return OFF
    if effort is None:
        if max_tokens and rules.thinking_beyond_limit and rules.thinking_switch == "enable_thinking":
            # The output limit would leave reasoning, and so the cost, without a bound.
            most = max(rules.min_thinking_budget, min(max_tokens, rules.max_thinking_budget))
            changes.append(Change("emulated_parameter", "max_tokens", f"reasoning has its own limit of {most}"))
            return Thinking(_nearest("medium", rules), most)
        return None
    if effort == "none":
        if rules.thinking != "always":
            return OFF
        effort, budget = "minimal", None
        changes.append(
            Change("adjusted_parameter", "reasoning", "the model always reasons; it was asked for the least")
        )
    elif effort not in rules.efforts and budget is None and rules.thinking_switch in ("effort", "adaptive"):
        changes.append(Change("adjusted_parameter", "reasoning", f"effort {effort} became {_nearest(effort, rules)}"))

    allowed = budget or int(_SHARES[effort] * _output_basis(job.request))
    if max_tokens:
        allowed = min(allowed, int(max_tokens * _SHARES["max"]))
    allowed = max(rules.min_thinking_budget, min(allowed, rules.max_thinking_budget))
    if budget and allowed != budget:
        changes.append(Change("adjusted_parameter", "reasoning.max_tokens", f"became {allowed}"))
    reasoning = job.request.reasoning
    return Thinking(_nearest(effort, rules), allowed, reasoning.summary if reasoning else None)


def opening_call(messages: list[Message]) -> Message | None:
    """The first message with calls since the model last finished an answer: providers insist on its reasoning.

    A user's message straight after a result does not end the turn, because Anthropic joins the two.
    """
    found, user_spoke = None, False
    for message in reversed(messages):
        if message.tool_calls:
            found, user_spoke = message, False
        elif message.role == "user":
            user_spoke = True
        elif message.role == "assistant" and user_spoke:
            break
    return found


def _asked(request: ChatRequest) -> tuple[Effort | None, int | None]:
    reasoning = request.reasoning
    if reasoning is None:
        return request.reasoning_effort or ("medium" if request.include_reasoning else None), None
    budget = reasoning.max_tokens
    if reasoning.enabled is False or budget == 0:
        return "none", None
    effort = reasoning.effort or request.reasoning_effort
    if effort is None and budget:
        share = budget / _output_basis(request)
        effort = min(_SHARES, key=lambda name: abs(_SHARES[name] - share))
    return effort or ("medium" if reasoning.enabled else None), budget


def _output_basis(request: ChatRequest) -> int:
    return request.max_completion_tokens or request.max_tokens or _USUAL_OUTPUT


def _nearest(effort: Effort, rules: Rules) -> Effort:
    """A tie goes to the greater effort."""
    rank = _ORDER.index(effort) + 0.1
    return min(rules.efforts, key=lambda name: (name == "none", abs(_ORDER.index(name) - rank)), default=effort)


def _obstacle(job: Job, messages: list[Message], rules: Rules, max_tokens: int | None, *, asked: bool) -> str | None:
    if job.tools and not rules.tools_while_thinking:
        return "cannot reason and use tools on this API"
    if rules.thinking_needs_stream and not job.request.stream:
        return "reasons only when it streams"
    if rules.thinking == "always":
        return None
    # Between two things asked for, both are kept: the choice is then met by instruction and checked.
    if job.choice.forced and rules.tool_choices and not rules.forced_choice_while_thinking and not asked:
        return "cannot reason under a forced tool_choice"
    if rules.thinking_switch == "budget" and max_tokens and max_tokens <= rules.min_thinking_budget:
        return f"needs an output limit above {rules.min_thinking_budget} to reason"
    if rules.thinking_needs_state and (opening := opening_call(messages)) and not opening.reasoning_details:
        return "cannot resume reasoning in a tool turn that began without its own"
    return None
