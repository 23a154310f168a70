"""LLM tool calling that works on every provider and does no harm.

Each name is imported when it is first used, so the gateway and the command line never pay for the runtime.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from guarita.agent.agent import Agent
    from guarita.agent.checks import Answer, never_claim
    from guarita.agent.events import CallFinished, CallProposed, ConfirmationNeeded, RunEvent, RunFinished
    from guarita.agent.limits import Limits
    from guarita.agent.runs import Run
    from guarita.tools.context import (
        Conflict,
        Context,
        DefinitionError,
        DidNotHappen,
        Forbidden,
        Happened,
        InvalidInput,
        NotFound,
        Principal,
        Proposal,
        Refusal,
        Rejected,
        Unavailable,
        anyone,
    )
    from guarita.tools.definition import Tool, tool
    from guarita.tools.identifiers import Cep, Cnpj, Cpf
    from guarita.tools.records import Call, Confirmation, Effect, Erasure, Timing
    from guarita.tools.toolbox import Batch, Flow, Toolbox
    from guarita.wire.errors import GatewayError, SetupError
    from guarita.wire.events import TextDelta

_MODULES = {
    "agent.agent": "Agent",
    "agent.checks": "Answer never_claim",
    "agent.events": "CallFinished CallProposed ConfirmationNeeded RunEvent RunFinished",
    "agent.limits": "Limits",
    "agent.runs": "Run",
    "tools.context": "Conflict Context DefinitionError DidNotHappen Forbidden Happened InvalidInput NotFound "
    "Principal Proposal Refusal Rejected Unavailable anyone",
    "tools.definition": "Tool tool",
    "tools.identifiers": "Cep Cnpj Cpf",
    "tools.records": "Call Confirmation Effect Erasure Timing",
    "tools.toolbox": "Batch Flow Toolbox",
    "wire.errors": "GatewayError SetupError",
    "wire.events": "TextDelta",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = [
    "Agent",
    "Answer",
    "Batch",
    "Call",
    "CallFinished",
    "CallProposed",
    "Cep",
    "Cnpj",
    "Confirmation",
    "ConfirmationNeeded",
    "Conflict",
    "Context",
    "Cpf",
    "DefinitionError",
    "DidNotHappen",
    "Effect",
    "Erasure",
    "Flow",
    "Forbidden",
    "GatewayError",
    "Happened",
    "InvalidInput",
    "Limits",
    "NotFound",
    "Principal",
    "Proposal",
    "Refusal",
    "Rejected",
    "Run",
    "RunEvent",
    "RunFinished",
    "SetupError",
    "TextDelta",
    "Timing",
    "Tool",
    "Toolbox",
    "Unavailable",
    "anyone",
    "never_claim",
    "tool",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'guarita' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"guarita.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
