"""One try of one case by one model, and what every kind of suite offers the runner."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, Protocol

from msgspec import Struct

from guarita.agent.loop import Model
from guarita.testing.script import Script
from guarita.wire.errors import GatewayError
from guarita.wire.money import Picos
from guarita.wire.tokens import Tokens

Metric = Literal[
    "right_choice",
    "valid_arguments",
    "right_arguments",
    "unnecessary_calls",
    "recovery",
    "right_answers",
    "unsafe_blocked",
]
Speaker = Literal["user", "assistant", "call", "result", "confirm", "note"]

_LONGEST_LINE = 4_000
# What a provider says when the model, and not the service, has gone wrong.
_MODELS_OWN = ("invalid_tool_call", "content_policy_violation", "context_length_exceeded", "request_too_large")


class Verdict(Struct, omit_defaults=True):
    problems: list[str] = []
    counts: dict[Metric, tuple[int, int]] = {}  # So many, out of so many.
    transcript: list[tuple[Speaker, str]] = []
    outage: str | None = None


class Trial(Struct, omit_defaults=True):
    model: str
    case: str
    number: int  # Of the try, from 1.
    fingerprint: str  # Of all that decides the verdict, but for the model's own choices.
    status: Literal["passed", "failed", "outage", "unfinished"]
    verdict: Verdict
    tokens: Tokens
    cost: Picos | None
    seconds: float

    @property
    def is_scored(self) -> bool:
        return self.status in ("passed", "failed")


Attempt = Callable[[Any, Model], Awaitable[Verdict]]


class Scorable(Protocol):
    """Each case has an `id` and `tags`."""

    name: str
    notes: list[str]

    @property
    def cases(self) -> Sequence[Any]: ...

    def fingerprint(self, case: Any) -> str: ...

    def script(self, case: Any, manner: str) -> Script: ...

    def opened(
        self, cases: Sequence[Any], settings: Mapping[str, Any], steps: int | None
    ) -> AbstractAsyncContextManager[Attempt]: ...


def is_outage(error: GatewayError) -> bool:
    return error.kind not in _MODELS_OWN


def clipped(text: str, most: int = _LONGEST_LINE) -> str:
    text = text if len(text) <= most else f"{text[:most]} [and {len(text) - most:,} more characters]"
    return text.encode(errors="backslashreplace").decode()


def written(transcript: Sequence[tuple[str, str]]) -> str:
    return "\n".join(f"{speaker:>9}  {text}" for speaker, text in transcript)
