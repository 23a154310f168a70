"""A conversation in the hands of one run, and the journal of an agent that keeps nothing on disk."""

from collections import OrderedDict
from typing import Protocol
from weakref import WeakSet

from guarita.agent.runs import StoredRun
from guarita.tools.context import Conflict, NotFound, Principal, is_id
from guarita.tools.ids import new_call_id
from guarita.tools.records import Call
from guarita.wire.messages import FunctionCall, Message, ToolCall

REUSED_REQUEST_ID = "This `request_id` was already used with another message or conversation. Give each its own."

_NO_SUCH_CONVERSATION = "There is no such conversation for this principal."
_REMEMBERED_RUNS = 10_000
_REMEMBERED_CHARACTERS = 64 * 2**20


class Conversation:
    """Nobody else adds to it until `release`."""

    def __init__(self, conversation_id: str, runs: list[StoredRun]) -> None:
        self.id = conversation_id
        self.runs = runs
        self._last_place = max((run.transcript.parts[-1][0] for run in runs), default=0)

    async def save(self, *runs: StoredRun) -> None:
        """Makes these runs outlive a crash."""
        raise NotImplementedError

    async def release(self, *runs: StoredRun) -> None:
        """Saves these runs, and lets the next one in."""
        raise NotImplementedError

    def history(self) -> list[Message]:
        return history_of(self.runs)

    def ends_with(self, run: StoredRun) -> bool:
        return run.transcript.parts[-1][0] == self._last_place

    def add(self, run: StoredRun, message: Message) -> None:
        said = run.transcript
        if not said.parts or not self.ends_with(run):
            self._last_place += 1
            said.parts.append((self._last_place, len(said.messages)))
        said.messages.append(message)

    def revise(self, run: StoredRun, index: int, call: Call) -> None:
        """Gives a call its new result: in place if the model has not read on, and else as a new call at the end."""
        said, slot = run.transcript, run.transcript.slots[index]
        run.record.calls[index] = call
        if not self.ends_with(run) or any(message.role != "tool" for message in said.messages[slot:]):
            said.slots[index] = self.restate(run, run.tool_call(index)[0].function)
        said.messages[said.slots[index]].content = call.content
        run.record.status, run.record.reason = "running", None

    def restate(self, run: StoredRun, function: FunctionCall) -> int:
        """Adds a call that the model made earlier, and returns the slot for its result."""
        call = ToolCall(new_call_id(), function)
        self.add(run, Message("assistant", tool_calls=[call]))
        self.add(run, Message("tool", "", tool_call_id=call.id))
        return len(run.transcript.messages) - 1


def history_of(runs: list[StoredRun]) -> list[Message]:
    parts = []
    for run in runs:
        said, end = run.transcript, None
        for place, start in reversed(said.parts):
            parts.append((place, said.messages[start:end]))
            end = start
    parts.sort(key=lambda part: part[0])
    return [message for _, messages in parts for message in messages]


def check_conversation_id(conversation: str) -> None:
    """It comes from a client, so one that cannot exist is one that does not."""
    if not isinstance(conversation, str):
        raise TypeError(f"`conversation` is an earlier run's `conversation`, not a {type(conversation).__name__}.")
    if not is_id(conversation):
        raise NotFound(_NO_SUCH_CONVERSATION)


def check_owner(runs: list[StoredRun], principal: Principal, *, must_exist: bool) -> None:
    """Another person's conversation looks like none at all."""
    if not (_owns(principal, runs[0]) if runs else not must_exist):
        raise NotFound(_NO_SUCH_CONVERSATION)


def _owns(principal: Principal, run: StoredRun) -> bool:
    return run.record.principal == principal.id and run.record.tenant == principal.tenant


class Journal(Protocol):
    def start(self, conversation: str) -> Conversation:
        """A conversation whose id nobody else can know yet."""

    async def take(self, conversation: str, principal: Principal, *, must_exist: bool) -> Conversation:
        """Waits for its turn."""

    async def read(self, conversation: str) -> list[StoredRun]: ...

    async def runs_of(self, principal: Principal) -> list[StoredRun]: ...


class MemoryJournal:
    """Forgets the conversations that were used longest ago."""

    def __init__(self) -> None:
        self._conversations: OrderedDict[str, tuple[list[StoredRun], int]] = OrderedDict()
        self._conversation_of: dict[str, str] = {}
        self._size = 0
        self._taken: WeakSet[_Remembered] = WeakSet()

    def start(self, conversation: str) -> Conversation:
        return _Remembered(self, conversation, [])

    async def take(self, conversation: str, principal: Principal, *, must_exist: bool) -> Conversation:
        runs = await self.read(conversation)
        check_owner(runs, principal, must_exist=must_exist)
        self._taken.add(held := _Remembered(self, conversation, runs))
        return held

    async def read(self, conversation: str) -> list[StoredRun]:
        return list(self._conversations.get(conversation, ([], 0))[0])

    async def runs_of(self, principal: Principal) -> list[StoredRun]:
        return [run for runs, _ in self._conversations.values() for run in runs if _owns(principal, run)]

    def remember(self, conversation: str, runs: list[StoredRun]) -> None:
        if any(self._conversation_of.get(run.record.id, conversation) != conversation for run in runs):
            raise Conflict(REUSED_REQUEST_ID)
        self.forget(conversation)
        size = sum(_size(message) for run in runs for message in run.transcript.messages)
        self._conversations[conversation] = (list(runs), size)
        self._size += size
        self._conversation_of.update((run.record.id, conversation) for run in runs)
        while len(self._conversation_of) > _REMEMBERED_RUNS or self._size > _REMEMBERED_CHARACTERS:
            self.forget(next(iter(self._conversations)))

    def erase(self, conversation: str) -> None:
        self.forget(conversation)
        for held in self._taken:
            held.erased |= held.id == conversation

    def forget(self, conversation: str) -> None:
        runs, size = self._conversations.pop(conversation, ([], 0))
        self._size -= size
        for run in runs:
            del self._conversation_of[run.record.id]


class _Remembered(Conversation):
    def __init__(self, journal: MemoryJournal, conversation: str, runs: list[StoredRun]) -> None:
        super().__init__(conversation, runs)
        self._journal = journal
        self.erased = False

    async def save(self, *runs: StoredRun) -> None:
        if runs and not self.erased:
            self._journal.remember(self.id, self.runs)

    release = save


def _size(message: Message) -> int:
    calls = sum(len(call.function.arguments) for call in message.tool_calls or ())
    thoughts = sum(len(part.data or part.text or "") for part in message.reasoning_details or ())
    return len(message.text) + len(message.reasoning or "") + calls + thoughts
