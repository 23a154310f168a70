"""A run as its caller sees it, and as it is stored. The rules for stored records are in `guarita.tools.records`."""

import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from guarita.tools.context import Principal
from guarita.tools.records import VERSION, Call, Confirmation, Effect
from guarita.wire.errors import GatewayError
from guarita.wire.messages import Message, ToolCall
from guarita.wire.money import Picos, to_usd
from guarita.wire.tokens import Tokens

Status = Literal["answered", "needs_confirmation", "stopped"]
StopReason = Literal[
    # A limit.
    "step_limit",
    "time_limit",
    "token_limit",
    "cost_limit",
    "cost_unknown",
    "context_full",
    # The model's doing.
    "too_many_calls",
    "no_progress",
    "invalid_calls",
    "cut_answer",
    "empty_answer",
    "refused",
    "invalid_output",
    "check_failed",
    # Not the model's doing.
    "model_unavailable",
    "model_error",
    "cancelled",
    "interrupted",
]
# A retry of the request, or of its confirmation, carries on from these.
RESUMABLE = frozenset({"model_unavailable", "model_error", "cancelled", "interrupted", "time_limit"})
NO_TOKENS = Tokens()


class Step(Struct, omit_defaults=True):
    """One request to the model."""

    at: float
    duration_ms: int
    model: str
    provider: str = ""
    generation: str | None = None
    tokens: Tokens = NO_TOKENS
    cost_picos: Picos | None = 0  # None where the price is unknown.
    finish_reason: str | None = None
    calls: int = 0
    error: str | None = None  # The kind of `GatewayError`.
    objected: bool = False  # A check refused its answer.


class Record(Struct, omit_defaults=True, kw_only=True):
    """A run's audit record. Once stored it holds no message and no result."""

    version: int
    id: str
    conversation: str
    tenant: str
    principal: str
    model: str
    created: float
    status: Status | Literal["running"]
    reason: StopReason | None = None
    duration_ms: int = 0  # Of work, without the wait for a person.
    steps: list[Step] = []
    calls: list[Call] = []

    @property
    def tokens(self) -> Tokens:
        return sum((step.tokens for step in self.steps), NO_TOKENS)

    @property
    def cost(self) -> Decimal | None:
        """In US dollars, or None where a price is unknown."""
        costs = [step.cost_picos for step in self.steps]
        return None if None in costs else to_usd(sum(filter(None, costs)))


class Transcript(Struct, omit_defaults=True, kw_only=True):
    """What was said in a run."""

    version: int
    request: str  # A digest of the user's message.
    messages: list[Message] = []
    # A late confirmation adds to an old run at the end of the conversation, so a run has one or more parts. Each is
    # its place in the conversation, and the index of its first message.
    parts: list[tuple[int, int]] = []
    slots: list[int] = []  # For each call, the index of its result.
    untrusted: bool = False
    text: str = ""


class StoredRun:
    def __init__(self, record: Record, transcript: Transcript, *, saved: bool) -> None:
        self.record, self.transcript, self.saved = record, transcript, saved

    def tool_call(self, index: int) -> tuple[ToolCall, bool]:
        """What the model wrote for a call, and whether it was the last of its turn."""
        messages = self.transcript.messages
        slot = turn = self.transcript.slots[index]
        while messages[turn].role == "tool":
            turn -= 1
        written = messages[turn].tool_calls or []
        return written[slot - turn - 1], slot - turn == len(written)

    def sync_results(self, first: int = 0) -> None:
        for call, slot in zip(self.record.calls[first:], self.transcript.slots[first:], strict=True):
            self.transcript.messages[slot].content = call.content


def new_run(run_id: str, conversation: str, principal: Principal, model: str, request: str) -> StoredRun:
    record = Record(
        version=VERSION,
        id=run_id,
        conversation=conversation,
        tenant=principal.tenant,
        principal=principal.id,
        model=model,
        created=time.time(),
        status="running",
    )
    return StoredRun(record, Transcript(version=VERSION, request=request), saved=False)


@dataclass
class Run:
    """One user message, as far as it has got. The lists and totals cover all its steps and confirmations."""

    id: str
    conversation: str
    status: Status
    text: str  # Always fit to show: the answer, the question to confirm, or that it could not be finished.
    reason: StopReason | None = None
    output: Any = None  # The answer as the agent's `output` type.
    pending: list[Confirmation] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)  # What really happened, from the database.
    unsettled: list[Effect] = field(default_factory=list)  # What may or may not have happened.
    calls: list[Call] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list, repr=False)
    tokens: Tokens = NO_TOKENS
    cost: Decimal | None = None  # In US dollars, or None where a price is unknown.
    duration_ms: int = 0
    error: GatewayError | None = None  # Where a request to the model is what stopped it.
