"""What bounds a run."""

from dataclasses import dataclass, fields
from decimal import Decimal

import msgspec

from guarita.agent.runs import Record, StopReason
from guarita.tools.context import DefinitionError
from guarita.tools.records import Call
from guarita.tools.toolbox import CALLS_PER_TURN

_encode = msgspec.json.Encoder(order="sorted").encode


@dataclass(frozen=True, kw_only=True)
class Limits:
    steps: int = 20  # Requests to the model.
    calls_per_turn: int = CALLS_PER_TURN
    repeats: int = 3  # Steps in a row that learn nothing new.
    corrections: int = 3  # Further tries after a step in which no call was valid.
    seconds: float = 600  # For each `run`, `confirm` or `decline`.
    # These two are checked before each request, so a run can pass them by one reply.
    tokens: int | None = None
    cost: Decimal | float | None = None  # US dollars.

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if (value is None and field.default is None) or (value == 0 and field.name == "corrections"):
                continue
            if not isinstance(value, int if field.type is int else int | float | Decimal) or not value > 0:
                raise DefinitionError(f"`Limits.{field.name}` must be a positive number, not {value!r}.")

    def reached(self, record: Record) -> StopReason | None:
        if sum(step.error is None for step in record.steps) >= self.steps:
            return "step_limit"
        if self.tokens is not None and record.tokens.prompt + record.tokens.completion >= self.tokens:
            return "token_limit"
        if self.cost is not None:
            if (cost := record.cost) is None:
                return "cost_unknown"
            if cost >= Decimal(str(self.cost)):
                return "cost_limit"
        return None


class Progress:
    """Notices a model that is going nowhere."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._seen: set[tuple[str, bytes, str]] = set()
        self._repeats = self._mistakes = 0

    def stalled(self, calls: list[Call]) -> StopReason | None:
        valid = [call for call in calls if call.decision not in ("invalid", "hidden")]
        if not valid:
            self._mistakes += 1
            return "invalid_calls" if self._mistakes > self._limits.corrections else None
        known = len(self._seen)
        self._seen.update(map(_lesson, valid))
        self._mistakes, self._repeats = 0, 0 if len(self._seen) > known else self._repeats + 1
        return "no_progress" if self._repeats >= self._limits.repeats else None


def _lesson(call: Call) -> tuple[str, bytes, str]:
    """Rewording a write that was declined or already made teaches nothing, and nor does a new error reference."""
    if call.effect is not None and call.outcome in ("ok", "unknown", "in_progress"):
        return call.effect, b"", call.outcome
    arguments = b"" if call.outcome == "declined" else _encode(call.arguments)
    return call.tool, arguments, call.content if call.outcome == "ok" else call.outcome
