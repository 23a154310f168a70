"""A model that plays a script in process."""

import secrets
import time

import msgspec

from guarita.router.generation import Generation
from guarita.router.reply import Emit, Reply
from guarita.testing.script import Conversation, Player, Script, as_turn, fragments
from guarita.wire.events import ArgumentsDelta, CallStart, Event, ReasoningDelta, TextDelta
from guarita.wire.messages import FunctionCall, Message, ToolCall
from guarita.wire.request import ChatRequest
from guarita.wire.tools import AllowedChoice, NamedChoice, Tool

_TOOLS = msgspec.json.Decoder(list[Tool] | None)


class ScriptedModel:
    """Give it to an `Agent` in place of a model's id. It checks nothing: a wrong call arrives as it was written."""

    def __init__(self, script: Script, *, name: str = "scripted") -> None:
        self.name = name
        self.requests: list[ChatRequest] = []
        self._player = Player(script)

    async def generate(self, request: ChatRequest, emit: Emit | None = None) -> Reply:
        # The caller goes on appending to its own list.
        request = msgspec.structs.replace(request, messages=list(request.messages))
        self.requests.append(request)
        turn = as_turn(self._player.next(self._conversation(request)))
        calls = [
            ToolCall(f"call_{secrets.token_hex(8)}" if call.id is None else call.id, FunctionCall(call.name, call.text))
            for call in turn.calls
        ]
        message = Message("assistant", turn.text or None, calls or None, reasoning=turn.reasoning or None)
        if emit is not None:
            for event in _events(message):
                await emit([event])
        generation = Generation(
            id=f"gen-{secrets.token_hex(12)}",
            created=time.time(),
            model=self.name,
            streamed=emit is not None,
            provider="Scripted",
            finish_reason=turn.finish_reason,
            tokens=turn.count(len(msgspec.json.encode(request.messages)) + len(request.tools)),
        )
        return Reply(message, turn.finish_reason, generation)

    def _conversation(self, request: ChatRequest) -> Conversation:
        tools = _TOOLS.decode(request.tools) if request.tools else None
        names = [tool.function.name for tool in tools or ()]
        match request.tool_choice:
            case NamedChoice(function):
                choice = function.name
            case AllowedChoice(allowed):
                choice, names = allowed.mode, [tool.function.name for tool in allowed.tools]
            case word:
                choice = word or "auto"
        return Conversation(request.messages, names, self.name, choice, request.parallel_tool_calls is not False)


def _events(message: Message) -> list[Event]:
    events: list[Event] = [ReasoningDelta(piece) for piece in fragments(message.reasoning or "")]
    events += map(TextDelta, fragments(message.text))
    for index, call in enumerate(message.tool_calls or ()):
        events.append(CallStart(index, call.id, call.function.name))
        events += (ArgumentsDelta(index, piece) for piece in fragments(call.function.arguments))
    return events
