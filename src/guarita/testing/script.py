"""What a stand-in model says: turns, and the scripts that order them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from guarita.wire.messages import Message
from guarita.wire.tokens import Tokens


@dataclass(frozen=True)
class Call:
    """A tool call. Arguments given as text are sent as they are, so they can be as wrong as a real model's."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str | None = None  # None makes a fresh one.

    @property
    def text(self) -> str:
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(dict(self.arguments), ensure_ascii=False, separators=(",", ":"))


@dataclass(frozen=True)
class Turn:
    """One reply. Without `finish` it ends normally; without `tokens` they are estimated from the text."""

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    finish: Literal["length", "content_filter"] | None = None
    tokens: Tokens | None = None

    @property
    def finish_reason(self) -> Literal["stop", "tool_calls", "length", "content_filter"]:
        return self.finish or ("tool_calls" if self.calls else "stop")

    def count(self, prompt_size: int) -> Tokens:
        """The turn's token counts, given the length of the prompt in bytes."""
        reasoning = len(self.reasoning) // 4
        written = len(self.text) + sum(len(call.name) + len(call.text) for call in self.calls)
        return self.tokens or Tokens(1 + prompt_size // 4, 1 + written // 4 + reasoning, reasoning=reasoning)


@dataclass(frozen=True)
class Conversation:
    """What the model has been shown, in the OpenAI vocabulary whatever the dialect."""

    messages: list[Message]
    tools: list[str] = field(default_factory=list)  # The names on offer.
    model: str = ""
    choice: str = "auto"  # Or `none`, `required`, or the name of the one tool that must be called.
    parallel: bool = True

    @property
    def question(self) -> str:
        """The text of the last user message."""
        return next((message.text for message in reversed(self.messages) if message.role == "user"), "")

    @property
    def step(self) -> int:
        """How many times the model has replied since the last user message."""
        return sum(message.role == "assistant" for message in self._since("user"))

    @property
    def results(self) -> list[str]:
        """The results of the model's latest calls."""
        return [message.text for message in self._since("assistant") if message.role == "tool"]

    def _since(self, role: str) -> list[Message]:
        last = max((i for i, message in enumerate(self.messages) if message.role == role), default=-1)
        return self.messages[last + 1 :]


@dataclass(frozen=True)
class Fault:
    """A provider misbehaving. `guarita.testing.faults` makes these, and `FakeProvider` plays them."""

    kind: Literal["http_error", "failure", "error_event", "cut", "drop", "stall", "bad_json", "slow"]
    turn: Turn | None = None  # What is said before things go wrong.
    status: int = 500
    message: str = "The server had an error while processing your request."
    code: str | None = None
    retry_after: float | None = None
    wait: float = 0
    pace: float = 0


# Text, a call and a list of calls are short for the turn that holds only them. An exception is the model failing.
Step = Turn | str | Call | list[Call] | Fault | Exception
Script = Sequence[Step] | Callable[[Conversation], Step]


class ScriptEnded(AssertionError):
    """The model was asked for more turns than its script has."""


def each_question(*steps: Step) -> Callable[[Conversation], Step]:
    """A script that starts over at each user message, so it serves any number of conversations at once.

    Its last step repeats.
    """
    return lambda conversation: steps[min(conversation.step, len(steps) - 1)]


class Player:
    """Keeps the place in a script. A list is played in order, one step for each request."""

    def __init__(self, script: Script) -> None:
        if isinstance(script, str | Turn | Call | Fault):
            raise TypeError(f"A script is a list of turns or a function. Write [{script!r}].")
        self._script = script
        self._played = 0

    def next(self, conversation: Conversation) -> Step:
        self._played += 1
        if callable(self._script):
            return self._script(conversation)
        if self._played > len(self._script):
            raise ScriptEnded(f"The script has {len(self._script)} turn(s), and turn {self._played} was asked for.")
        return self._script[self._played - 1]


def as_turn(step: Step) -> Turn:
    match step:
        case Turn():
            return step
        case str():
            return Turn(step)
        case Call():
            return Turn(calls=[step])
        case list() if all(isinstance(call, Call) for call in step):
            return Turn(calls=step)
        case Exception():
            raise step.with_traceback(None)
        case Fault():
            raise TypeError("A fault happens on the wire, so only FakeProvider can play it. Use an exception here.")
    raise TypeError(f"A step is text, a Call, a list of Calls, a Turn or an exception, not {step!r}.")


def fragments(text: str) -> list[str]:
    """Text in the small pieces that a stream delivers."""
    return [text[start : start + 8] for start in range(0, len(text), 8)]
