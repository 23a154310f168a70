"""What the router gives back."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from guarita.router.generation import Generation
from guarita.wire.changes import Verdict
from guarita.wire.events import Event, FinishReason
from guarita.wire.messages import Message

# Takes the events of a stream as they come. The provider is not read meanwhile, which is the back-pressure.
Emit = Callable[[list[Event]], Awaitable[None]]


class CallCheck(Struct, gc=False, omit_defaults=True):
    id: str
    verdict: Verdict
    problem: str | None = None


class Reply(Struct, gc=False):
    message: Message
    finish_reason: FinishReason
    generation: Generation
    checks: list[CallCheck] = []  # One for each of the message's calls.
