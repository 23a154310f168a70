"""A call on its way through the pipeline. Its type shows how far it is trusted."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any, NewType, TypeVar

from guarita.tools.context import Context, Principal, Refusal
from guarita.tools.definition import Tool
from guarita.tools.functions import Function
from guarita.tools.records import Call, Confirmation, Outcome
from guarita.tools.results import failure

T = TypeVar("T")

log = logging.getLogger("guarita.tools")


@dataclass(slots=True)
class Scope:
    """The flow that calls belong to. The application and the server make it; the model has no say."""

    principal: Principal
    deps: Any
    flow: str
    language: str
    conversation: str | None = None
    untrusted: bool = False  # Text that a stranger wrote is in the conversation.
    asked: dict[str, Confirmation] = field(default_factory=dict)  # In this turn, by action and terms.

    def context(self) -> Context[Any]:
        return Context(self.principal, self.deps, self.flow)


@dataclass(slots=True)
class ProposedCall:
    """As the model wrote it."""

    record: Call
    given: str
    cut: bool = False  # The reply ended early, so even arguments that parse may be incomplete.


@dataclass(slots=True)
class ValidCall:
    record: Call
    given: str
    tool: Tool
    arguments: dict[str, Any]
    scope: Scope

    async def ask(self, callback: Function, ctx: Context[Any] | None = None) -> Any:
        return await harmless(self.tool, self.record, callback(ctx or self.scope.context(), self.arguments))


AuthorizedCall = NewType("AuthorizedCall", ValidCall)


class Halt(Exception):
    """Ends one call, and not the run."""

    def __init__(self, outcome: Outcome, message: str = "", reference: str | None = None) -> None:
        self.outcome = outcome
        self.content = failure(outcome, message, reference)


def log_failure(record: Call, error: BaseException) -> str:
    """An exception's text may hold a secret, so the model and the database get only a reference to it."""
    record.reference = f"err_{secrets.token_hex(6)}"
    log.error("A call to %s failed (%s)", record.tool, record.reference, exc_info=error)
    return record.reference


async def harmless(tool: Tool, record: Call, work: Awaitable[T]) -> T:
    """Awaits application code that has no effect, so that however it fails, nothing happened."""
    try:
        async with asyncio.timeout(tool.timeout):
            return await work
    except Refusal as refusal:
        raise Halt(refusal.code, str(refusal)) from None
    except TimeoutError as error:
        raise Halt("unavailable", "It timed out. Nothing was done.", log_failure(record, error)) from None
    except (Exception, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if not isinstance(error, Exception) and task and task.cancelling():  # Else the code awaited a cancelled task.
            raise
        raise Halt("error", reference=log_failure(record, error)) from None


def misbehaved(record: Call, problem: str) -> Halt:
    """For a callback that returned the wrong kind of thing."""
    return Halt("error", reference=log_failure(record, TypeError(problem)))
