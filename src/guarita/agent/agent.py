"""An agent: a model, its tools, and the conversations that people have with them."""

import inspect
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Required, Self, TypedDict, Unpack

import msgspec

from guarita.agent.checks import Answer, Check, Output
from guarita.agent.conversations import Journal, MemoryJournal, check_conversation_id, check_owner, history_of
from guarita.agent.events import Listener, RunEvent, events_of
from guarita.agent.limits import Limits
from guarita.agent.loop import Model, Plan, name_of
from guarita.agent.runner import Runner
from guarita.agent.runs import Run
from guarita.tools.context import Context, DefinitionError, Principal, checked
from guarita.tools.definition import Tool
from guarita.tools.records import Confirmation, Erasure, Timing
from guarita.tools.toolbox import Toolbox
from guarita.wire.errors import GatewayError
from guarita.wire.messages import Message
from guarita.wire.parsing import parse_request
from guarita.wire.request import ChatRequest

if TYPE_CHECKING:
    from guarita.agent.routers import Routers
    from guarita.config import Config
    from guarita.store.database import Database


class RunOptions(TypedDict, total=False):
    principal: Required[Principal]
    deps: Any
    conversation: str | None  # That of an earlier run of this principal.
    request_id: str | None  # The same one again is a retry, and does nothing twice.
    untrusted: bool  # The message holds text that a stranger wrote.


class Agent:
    """Make one and share it. Use it from one event loop at a time, or only through its `_sync` methods."""

    def __init__(
        self,
        model: str | Model,
        tools: Iterable[Tool] = (),
        *,
        instructions: str | Callable[[Context[Any]], Any] = "",
        database: "str | Database | None" = None,
        base_url: str | None = None,
        api_key: str | None = None,
        config: "Config | str | PathLike[str] | None" = None,
        settings: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
        timing: Timing | None = None,
        output: Any = None,
        checks: Iterable[Check] = (),
        fallback: str | Callable[[Answer], Any] | None = None,
        language: str = "en",
        name: str = "agent",
    ) -> None:
        self.name = name
        self.toolbox = Toolbox(tools, database=database, timing=timing, language=language)
        self._routers = _routers(model, base_url, api_key, config)
        self._model: Any = self._routers or model
        self._plan = Plan(
            _request(name_of(model), settings or {}),
            self.toolbox.pipeline,
            limits or Limits(),
            instructions,
            None if output is None else Output(output),
            tuple(checks),
            fallback,
            takes_tab=isinstance(model, str) or "tab" in inspect.signature(model.generate).parameters,
        )
        self._runner: Runner | None = None

    async def __aenter__(self) -> Self:
        if self._routers is not None:
            self._routers.check(self._plan.request)
        await self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __enter__(self) -> Self:
        try:
            return self.toolbox.background.run(self.__aenter__())
        except BaseException:
            self.close_sync()
            raise

    def __exit__(self, *_: object) -> None:
        self.close_sync()

    async def run(self, message: str, **options: Unpack[RunOptions]) -> Run:
        """Takes a user's message until it is answered, needs a confirmation or must stop."""
        return await self._send(None, message, options)

    async def confirm(self, confirmation_id: str, *, principal: Principal, deps: Any = None) -> Run:
        """The only way to say yes. Raises `NotFound`, `Forbidden`, or `Conflict` after a `decline`."""
        return await self._decide(None, confirmation_id, principal, deps, approve=True)

    async def decline(self, confirmation_id: str, *, principal: Principal, deps: Any = None) -> Run:
        return await self._decide(None, confirmation_id, principal, deps, approve=False)

    async def pending(self, principal: Principal) -> list[Confirmation]:
        """What this person has asked for and not yet decided, and what one of their roles must approve."""
        return [asked for asked in await self.toolbox.pending(principal) if asked.conversation is not None]

    def stream(self, message: str, **options: Unpack[RunOptions]) -> AsyncGenerator[RunEvent, None]:
        return events_of(lambda listener: self._send(listener, message, options))

    def stream_confirm(
        self, confirmation_id: str, *, principal: Principal, deps: Any = None
    ) -> AsyncGenerator[RunEvent, None]:
        return events_of(lambda listener: self._decide(listener, confirmation_id, principal, deps, approve=True))

    def stream_decline(
        self, confirmation_id: str, *, principal: Principal, deps: Any = None
    ) -> AsyncGenerator[RunEvent, None]:
        return events_of(lambda listener: self._decide(listener, confirmation_id, principal, deps, approve=False))

    def run_sync(self, message: str, **options: Unpack[RunOptions]) -> Run:
        return self.toolbox.background.run(self.run(message, **options))

    def confirm_sync(self, confirmation_id: str, *, principal: Principal, deps: Any = None) -> Run:
        return self.toolbox.background.run(self.confirm(confirmation_id, principal=principal, deps=deps))

    def decline_sync(self, confirmation_id: str, *, principal: Principal, deps: Any = None) -> Run:
        return self.toolbox.background.run(self.decline(confirmation_id, principal=principal, deps=deps))

    def pending_sync(self, principal: Principal) -> list[Confirmation]:
        return self.toolbox.background.run(self.pending(principal))

    async def history(self, conversation: str, *, principal: Principal) -> list[Message]:
        """A conversation's messages, as the model sees them. Raises `NotFound` for anyone else."""
        check_conversation_id(conversation)
        runs = await (await self._open()).journal.read(conversation)
        check_owner(runs, checked(principal), must_exist=True)
        return history_of(runs)

    async def export(self, principal: Principal) -> dict[str, Any]:
        """All that is stored about a person, ready for `json.dumps`."""
        found = await (await self._open()).journal.runs_of(checked(principal))
        runs = [{**msgspec.to_builtins(run.record), "messages": run.transcript.messages} for run in found]
        return {"runs": msgspec.to_builtins(runs), **await self.toolbox.export(principal)}

    async def erase(self, principal: Principal) -> Erasure:
        """Deletes a person's conversations and confirmations, and takes their name and data off their effects."""
        journal = (await self._open()).journal
        erasure = await self.toolbox.erase(principal)
        if not isinstance(journal, MemoryJournal):
            return erasure
        runs = await journal.runs_of(principal)
        for run in runs:
            journal.erase(run.record.conversation)
        return Erasure(runs=len(runs))

    async def close(self) -> None:
        self._runner = None
        await self.toolbox.close()
        if self._routers is not None:
            await self._routers.close()

    def close_sync(self) -> None:
        self.toolbox.background.run(self.close())
        self.toolbox.background.stop()

    async def _send(self, listener: Listener | None, message: str, options: RunOptions) -> Run:
        return await (self._runner or await self._open()).send(listener, message, **options)

    async def _decide(
        self, listener: Listener | None, confirmation_id: str, by: Principal, deps: Any, *, approve: bool
    ) -> Run:
        return await (await self._open()).decide(listener, confirmation_id, by, deps, approve=approve)

    async def _open(self) -> Runner:
        storage = await self.toolbox.open()
        if self._runner is None:
            journal: Journal = MemoryJournal()
            if storage is not None:
                from guarita.agent.journal import DatabaseJournal

                timing = self.toolbox.timing
                journal = DatabaseJournal(storage.database, timing, self._plan.limits.seconds + timing.lease)
            self._runner = Runner(self.name, self._plan, self._model, self.toolbox, journal)
        return self._runner


def _routers(
    model: str | Model, base_url: str | None, api_key: str | None, config: "Config | str | PathLike[str] | None"
) -> "Routers | None":
    if not isinstance(model, str):
        if not hasattr(model, "generate"):
            raise DefinitionError('`model` is an id, such as "openai/gpt-5-mini", or an object with `generate`.')
        return None
    from guarita.agent.routers import Routers
    from guarita.config import Config, load_config, service_config

    if base_url is not None:
        if config is not None:
            raise DefinitionError("Give `base_url` or `config`, not both.")
        return Routers(service_config(model, base_url, api_key))
    if api_key is not None:
        raise DefinitionError("`api_key` goes with `base_url`. Without that, set the provider's usual variable.")
    return Routers(config if isinstance(config, Config) else load_config(None if config is None else str(config)))


def _request(model: str, settings: Mapping[str, Any]) -> ChatRequest:
    if taken := settings.keys() & {"model", "messages", "tools", "stream"}:
        raise DefinitionError(f"The agent sets `{taken.pop()}` itself, so leave it out of `settings`.")
    try:
        return parse_request(msgspec.json.encode({**settings, "model": model, "messages": []}))
    except GatewayError as error:
        raise DefinitionError(f"In `settings`: {error}") from None
