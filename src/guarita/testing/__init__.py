"""Stand-ins for a model, so that tools and gateways can be tested with no key and no network."""

from typing import TYPE_CHECKING, Any

from guarita.testing import faults
from guarita.testing.model import ScriptedModel
from guarita.testing.request import Received
from guarita.testing.script import Call, Conversation, Script, ScriptEnded, Step, Turn, each_question
from guarita.wire.tokens import Tokens

if TYPE_CHECKING:
    from guarita.testing.provider import FakeProvider

__all__ = [
    "Call",
    "Conversation",
    "FakeProvider",
    "Received",
    "Script",
    "ScriptEnded",
    "ScriptedModel",
    "Step",
    "Tokens",
    "Turn",
    "each_question",
    "faults",
]


def __getattr__(name: str) -> Any:
    # An HTTP server is slow to import, and a scripted model needs none.
    if name == "FakeProvider":
        from guarita.testing.provider import FakeProvider

        return FakeProvider
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
