"""What is kept about calls, confirmations and effects.

These are stored, and must open in every later release: add fields only with defaults, never rename or reuse one, and
raise `VERSION` where an older release must not act on a newer record. Times are Unix times.
"""

import time
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from guarita.tools.context import DefinitionError, Principal, Proposal
from guarita.wire.errors import SetupError

VERSION = 1
DAY = 86_400

Outcome = Literal[
    "ok",
    "needs_confirmation",
    "declined",
    "expired",
    "invalid_arguments",
    "unknown_tool",
    "not_found",
    "forbidden",
    "unavailable",
    "rejected",
    "error",
    "duplicate",
    "in_progress",
    "unknown",
    "not_started",
]
# The last gate that a call reached. `hidden` is a real tool that this principal was not shown.
Decision = Literal["undecided", "invalid", "hidden", "denied", "allowed", "asked", "confirmed", "declined", "expired"]
EffectState = Literal["running", "done", "failed", "unknown"]
# `refused` was confirmed but then stopped by a check; `superseded` was confirmed on terms that no longer held.
ConfirmationState = Literal["waiting", "confirmed", "declined", "expired", "refused", "superseded"]
Why = Literal["policy", "untrusted_text", "already_done", "terms_changed"]


@dataclass(frozen=True, kw_only=True)
class Timing:
    """In seconds. A record keeps the times that were in force when it was written."""

    confirm_within: float = 15 * 60
    lease: float = 10  # How long a process may be silent before its work is taken to be interrupted.
    wait: float = 10  # For the same action, running elsewhere, to finish.
    settle_after: float = 60  # How long an abandoned request may still be on its way to a downstream service.
    keep_effects: float = 90 * DAY  # Once settled. It is also how long a repeat is recognised.
    keep_runs: float = 30 * DAY  # With their messages and confirmations.

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            zero_allowed = field.name in ("wait", "settle_after")
            if not isinstance(value, int | float) or not 0 <= value <= 36_500 * DAY or not (value or zero_allowed):
                raise DefinitionError(f"`Timing.{field.name}` must be a positive number of seconds, not {value!r}.")


def check_version(version: int) -> None:
    if version > VERSION:
        raise SetupError("This record was written by a newer Guarita. Upgrade this process before using it.")


class Call(Struct, omit_defaults=True):
    """One call that a model proposed, and what became of it."""

    id: str
    tool: str
    arguments: dict[str, Any] | None = None  # Less the sensitive ones. None where they could not be read.
    decision: Decision = "undecided"
    outcome: Outcome = "not_started"
    content: str = ""  # What the model was told. Empty until the call is closed, and in the audit record.
    writes: bool = False
    executed: bool = False  # The tool's function was entered for this call.
    repeat: bool = False  # The result is that of an earlier call, from the effect's record or a read's cache.
    at: float = 0
    duration_ms: int = 0
    step: int = 0  # The model request that proposed it, from 1.
    confirmation: str | None = None
    effect: str | None = None
    reference: str | None = None  # Finds the exception in the log.

    @property
    def data(self) -> Any:
        """The result as the model saw it, or None where there is none."""
        return msgspec.json.decode(self.content).get("data") if self.content else None

    def close(self, outcome: Outcome, content: str) -> None:
        self.outcome, self.content = outcome, content


class Effect(Struct, kw_only=True):
    """One attempt at an action."""

    id: str
    tool: str
    state: EffectState
    tenant: str | None  # These two, `arguments`, `proposal` and `content` are None once the principal is erased.
    principal: str | None
    arguments: dict[str, Any] | None  # Less the sensitive ones.
    proposal: Proposal | None
    flow: str
    idempotency_key: str
    created: float
    lease_until: float
    at_work_until: float  # Until then, "it did not happen" may yet become untrue.
    content: str | None = None  # What the model is told.
    confirmation: str | None = None
    confirmed_by: str | None = None
    settled: float | None = None
    settled_by: str | None = None  # None where the tool itself said how it ended.
    reason: str | None = None

    action: str
    arguments_digest: str
    terms_digest: str
    given: str | None  # The arguments as the model wrote them, kept for `reconcile` only until it is settled.
    transactional: bool
    keep_for: float
    erased: bool = False
    version: int = VERSION

    @property
    def is_open(self) -> bool:
        return self.state in ("running", "unknown")

    @property
    def data(self) -> Any:
        return msgspec.json.decode(self.content).get("data") if self.content else None


class Confirmation(Struct, kw_only=True):
    """A write that was put to a person. Show `text`, or build your own from `proposal` and `already_done`."""

    id: str
    tool: str
    arguments: dict[str, Any]  # Less the sensitive ones.
    proposal: Proposal
    text: str
    why: Why
    already_done: float | None  # When the same action was last done.
    approver: str | None  # The role of the other person who must confirm it.
    tenant: str
    principal: str
    flow: str
    conversation: str | None  # None outside an `Agent`.
    call_id: str
    created: float
    expires: float
    state: ConfirmationState = "waiting"
    decided: float | None = None
    decided_by: str | None = None
    effect: str | None = None
    successor: str | None = None  # What was asked in its place.

    roles: list[str]
    language: str
    action: str
    arguments_digest: str
    terms_digest: str
    after: str | None  # The effect that `already_done` speaks of.
    given: str | None  # The arguments as the model wrote them, kept only while it can still run.
    content: str | None = None  # What the model was told of a refusal.
    keep_until: float
    version: int = VERSION

    @property
    def requester(self) -> Principal:
        return Principal(self.principal, self.tenant, roles=self.roles, language=self.language)

    @property
    def is_waiting(self) -> bool:
        return self.state == "waiting" and time.time() < self.expires


Kept = TypeVar("Kept", Effect, Confirmation)


def redacted(record: Kept) -> Kept:
    """For whatever leaves the pipeline. `given` has the sensitive arguments, and a digest gives away a short one."""
    return msgspec.structs.replace(record, given=None, arguments_digest="", action="")


@dataclass(frozen=True)
class Erasure:
    runs: int = 0
    confirmations: int = 0
    effects: int = 0
    unsettled: tuple[Effect, ...] = ()  # Kept whole, because someone must still find out. Erased once settled.
