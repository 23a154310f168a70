"""The pipeline without the loop, for programs that keep their own."""

import asyncio
import threading
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import msgspec

from guarita.tools import results, texts
from guarita.tools.batches import Batch, approvers_part
from guarita.tools.calls import Scope
from guarita.tools.context import DefinitionError, NotFound, Principal, checked
from guarita.tools.definition import Tool
from guarita.tools.digests import digest
from guarita.tools.functions import BackgroundLoop
from guarita.tools.ids import flow_id
from guarita.tools.pipeline import Pipeline
from guarita.tools.records import Call, Confirmation, Erasure, Timing, redacted
from guarita.tools.replies import member, proposed_calls

if TYPE_CHECKING:
    from guarita.store.database import Database
    from guarita.tools.storage import Storage

__all__ = ["CALLS_PER_TURN", "Batch", "Flow", "Toolbox", "too_many_calls"]

CALLS_PER_TURN = 32


class Toolbox:
    """Tools behind the pipeline. Use it from one event loop, or only through its `_sync` methods."""

    instructions = results.INSTRUCTIONS  # For your system message.

    def __init__(
        self,
        tools: Iterable[Tool],
        *,
        database: "str | Database | None" = None,
        timing: Timing | None = None,
        language: str = "en",
        calls_per_turn: int = CALLS_PER_TURN,
    ) -> None:
        self.pipeline = Pipeline(tools)
        writes = [tool.name for tool in self.pipeline.tools.values() if tool.writes]
        if writes and database is None:
            raise DefinitionError(
                f"`{writes[0]}` is a write, so its confirmations and effects must outlive this process. "
                'Pass `database=`, such as database="sqlite:///guarita.db".'
            )
        if not isinstance(database, str | None) and not hasattr(database, "migrate"):
            raise DefinitionError('`database` is a URL, such as "sqlite:///guarita.db".')
        self._language = texts.base_language(language)
        if self._language not in texts.LANGUAGES:
            raise DefinitionError(f"Built-in text comes in {' and '.join(texts.LANGUAGES)}, not in {language!r}.")
        self.timing = timing or Timing()
        self.background = BackgroundLoop()
        self.calls_per_turn = calls_per_turn
        self._database = database
        self._storage: Storage | None = None
        self._opening = threading.Lock()

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __enter__(self) -> Self:
        return self.background.run(self.__aenter__())

    def __exit__(self, *_: object) -> None:
        self.background.run(self.close())
        self.background.stop()

    def flow(
        self,
        *,
        principal: Principal,
        deps: Any = None,
        request_id: str | None = None,
        history: Sequence[Any] | None = None,
    ) -> "Flow":
        """Make one for each user message, and use it for all of that message's steps.

        `history` is your own list of messages. It is read only to see whether an untrusted result is in it; without
        it, a toolbox that has untrusted tools must assume so.
        """
        return Flow(self, self.scope(principal, deps, flow_id(principal, request_id)), history)

    async def confirm(self, confirmation_id: str, *, principal: Principal, deps: Any = None) -> Batch:
        return await self._decide(confirmation_id, principal, deps, approve=True)

    async def decline(self, confirmation_id: str, *, principal: Principal, deps: Any = None) -> Batch:
        return await self._decide(confirmation_id, principal, deps, approve=False)

    async def pending(self, principal: Principal) -> list[Confirmation]:
        """What this person has asked for and not yet decided, and what one of their roles must approve."""
        storage = await self.open()
        return await storage.pending(checked(principal)) if storage else []

    def confirm_sync(self, confirmation_id: str, *, principal: Principal, deps: Any = None) -> Batch:
        return self.background.run(self.confirm(confirmation_id, principal=principal, deps=deps))

    def decline_sync(self, confirmation_id: str, *, principal: Principal, deps: Any = None) -> Batch:
        return self.background.run(self.decline(confirmation_id, principal=principal, deps=deps))

    def pending_sync(self, principal: Principal) -> list[Confirmation]:
        return self.background.run(self.pending(principal))

    async def export(self, principal: Principal) -> dict[str, Any]:
        """All that is stored about a person, ready for `json.dumps`."""
        storage = await self.open()
        return await storage.export(checked(principal)) if storage else {"confirmations": [], "effects": []}

    async def erase(self, principal: Principal) -> Erasure:
        self.pipeline.forget_reads(checked(principal))
        storage = await self.open()
        return await storage.erase(principal) if storage else Erasure()

    async def open(self) -> "Storage | None":
        """Connects and migrates. The first use does it too."""
        if self._database is None:
            return None
        storage = self._storage or await asyncio.to_thread(self._open, self._database)
        storage.sweep_if_due()
        return storage

    async def close(self) -> None:
        storage, self._storage = self._storage, None
        if storage is not None:
            await storage.close()

    def scope(self, principal: Principal, deps: Any, flow: str) -> Scope:
        spoken = texts.base_language(principal.language) if principal.language else None
        return Scope(principal, deps, flow, spoken if spoken in texts.LANGUAGES else self._language)

    async def find(self, confirmation_id: str, by: Principal, *, approve: bool) -> "tuple[Storage, Confirmation]":
        storage = await self.open()
        if storage is None:
            raise NotFound("There is no such confirmation for this principal.")
        return storage, await storage.decisions.find(confirmation_id, checked(by), approve=approve)

    async def batch(self, flow: str, calls: list[Call]) -> Batch:
        """The calls, beside what the database says of their flow."""
        # A run that outlives `close` still owes a true receipt, so this opens the database again.
        if not any(call.writes for call in calls) or (storage := self._storage or await self.open()) is None:
            return Batch(calls)
        pending, effects = await storage.receipt(flow, {call.effect for call in calls if call.effect})
        done = [effect for effect in effects if effect.state == "done"]
        return Batch(calls, pending, done, [effect for effect in effects if effect.is_open])

    async def _decide(self, confirmation_id: str, by: Principal, deps: Any, *, approve: bool) -> Batch:
        storage, asked = await self.find(confirmation_id, by, approve=approve)
        record = Call(asked.call_id, asked.tool, asked.arguments, writes=True)
        scope = self.scope(by if by.is_same(asked.requester) else asked.requester, deps, asked.flow)
        await storage.decisions.decide(asked, by, scope, record, approve=approve)
        batch = await self.batch(asked.flow, [record])
        batch.decided, batch._is_decided = redacted(asked), partial(self._asks_for, asked)
        return batch if by.is_same(scope.principal) else approvers_part(batch, record, by)

    def _asks_for(self, asked: Confirmation, call: Any) -> bool:
        [proposed], parameters = proposed_calls(self.pipeline, [call]), self.pipeline.tools[asked.tool].parameters
        try:
            arguments = parameters.validate(parameters.parse(proposed.given))
        except Exception:
            return False
        return proposed.record.tool == asked.tool and digest(arguments) == asked.arguments_digest

    def _open(self, database: "str | Database") -> "Storage":
        from guarita.tools.storage import Storage

        with self._opening:
            self._storage = self._storage or Storage(database, self.pipeline, self.timing)
            return self._storage


class Flow:
    """One user message in a loop of your own."""

    def __init__(self, toolbox: Toolbox, scope: Scope, history: Sequence[Any] | None) -> None:
        self.id = scope.flow
        self._toolbox, self._scope, self._history = toolbox, scope, history
        self._writes: list[Call] = []  # Of every turn, since each batch reports the whole flow.

    async def tools(self) -> list[Any]:
        """The `tools` of the next request: those that this principal may see now."""
        shown: list[Any] = msgspec.json.decode(await self._toolbox.pipeline.shown(self._scope) or b"[]")
        return shown

    async def run(self, reply: Any) -> Batch:
        """Takes a completion, one of its choices, its message or its `tool_calls`, as SDK objects or dicts.

        Prefer the first two: only they say whether the token limit cut a call short.
        """
        toolbox = self._toolbox
        calls = proposed_calls(toolbox.pipeline, reply)
        if len(calls) > toolbox.calls_per_turn:
            for call in calls:
                call.record.close("not_started", too_many_calls(toolbox.calls_per_turn))
        else:
            await toolbox.open()
            self._scope.untrusted = self._scope.untrusted or self._has_untrusted_text()
            await toolbox.pipeline.process_turn(calls, self._scope)
        records = [call.record for call in calls]
        self._writes += (record for record in records if record.writes)
        batch = await toolbox.batch(self.id, self._writes)
        batch.calls = records
        return batch

    def tools_sync(self) -> list[Any]:
        return self._toolbox.background.run(self.tools())

    def run_sync(self, reply: Any) -> Batch:
        return self._toolbox.background.run(self.run(reply))

    def _has_untrusted_text(self) -> bool:
        untrusted = {tool.name for tool in self._toolbox.pipeline.tools.values() if tool.untrusted}
        if not untrusted or self._history is None:
            return bool(untrusted)
        called = False
        for message in self._history:
            if called and member(message, "role") == "tool":
                return True
            called |= any(
                member(member(call, "function"), "name") in untrusted for call in member(message, "tool_calls") or ()
            )
        return False


def too_many_calls(limit: int) -> str:
    return results.failure("not_started", f"A turn may have at most {limit} calls, so none of these was started.")
