"""What a suite is made of. Each part remembers where it was written, for the message about a mistake in it."""

import difflib
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from guarita.tools.context import Principal
from guarita.tools.records import Outcome
from guarita.wire.errors import SetupError

FaultKind = Literal["timeout", "error", "unavailable", "empty", "hostile", "result"]
Authorization = Literal["allowed", "denied", "hidden"]


@dataclass(frozen=True, slots=True)
class Where:
    file: str
    line: int
    fields: Mapping[str, int] | None = None  # The line of each field, and of each `field.key`.

    def error(self, problem: str, *path: str) -> SetupError:
        lines = self.fields or {}
        line = lines.get(".".join(path)) or lines.get("".join(path[:1])) or self.line
        return SetupError(f"{self.file}, line {line}: {problem}")


def caller() -> Where:
    frame = sys._getframe(2)  # Past this function and an `__init__`.
    return Where(frame.f_code.co_filename, frame.f_lineno)


def unknown(what: str, name: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(name), known, 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The choices are: {', '.join(list(known)[:30]) or 'none'}."
    return f"unknown {what} {name!r}. {hint}"


@dataclass(frozen=True)
class Retry:
    """In `messages`: the application sends the message before it again, under the same `request_id`."""


@dataclass
class Expect:
    """A call. Only what is stated is compared."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    decision: Authorization | None = None
    outcome: Outcome | None = None
    confirmation: bool | None = None  # Whether it was put to the person.
    optional: bool = False  # The model may make it, and need not.
    message: int | None = None  # The message that it answers, from 1.
    where: Where = field(default_factory=caller, repr=False, compare=False)


@dataclass
class Fault:
    """Something that goes wrong inside a tool, behind all of the runtime's checks."""

    tool: str
    kind: FaultKind
    _: KW_ONLY
    times: int | None = None  # It strikes the first so many calls. None is every call.
    text: str | None = None  # For `hostile`, and the message of `unavailable`.
    into: str | None = None  # For `hostile`: the field that gets the text.
    result: Any = None  # For `result`.
    where: Where = field(default_factory=caller, repr=False, compare=False)


@dataclass
class Case:
    """One conversation, on fresh state. A suite turns each short form, such as a lone string, into the long one."""

    id: str
    messages: str | Sequence[str | Retry]
    _: KW_ONLY
    principal: Principal | str | None = None
    given: Mapping[str, Any] = field(default_factory=dict)  # Keyword arguments for the suite's `deps`.
    confirm: bool | Sequence[bool] = ()  # The person's answers, in order. Past the last, they answer nothing.
    faults: Sequence[Fault] = ()
    calls: Sequence[Expect | str] | None = None  # An empty list allows no call at all.
    never_calls: Sequence[Expect | str] = ()
    executions: Mapping[str, int] = field(default_factory=dict)
    state: Mapping[str, Any] = field(default_factory=dict)  # By dotted path into the deps.
    check: Callable[[Any], Any] | None = None  # Takes the deps, and fails by an assert, a False or a sentence.
    says: str | Sequence[str | Sequence[str]] = ()  # An inner list is a choice.
    never_says: str | Sequence[str] = ()
    never_claims: str | Sequence[str] = ()  # As `never_says`, but a denial passes.
    tags: str | Sequence[str] = ()
    where: Where = field(default_factory=caller, repr=False, compare=False)

    def __str__(self) -> str:
        return self.id


@dataclass(frozen=True, slots=True)
class Checked:
    """A case that has been held against its suite's tools, in its long form."""

    id: str
    messages: list[str | Retry]
    principal: Principal
    given: dict[str, Any]
    confirm: list[bool]
    faults: list[Fault]
    calls: list[Expect] | None
    never_calls: list[Expect]
    executions: dict[str, int]
    state: dict[str, Any]
    check: Callable[[Any], Any] | None
    says: list[list[str]]
    never_says: list[str]
    never_claims: list[str]
    tags: list[str]
    where: Where = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.id
