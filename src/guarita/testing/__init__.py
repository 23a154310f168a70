"""Stand-ins for a model, so that tools and gateways can be tested with no key and no network."""

from guarita.testing.model import ScriptedModel
from guarita.testing.script import Call, Conversation, Script, ScriptEnded, Step, Turn, each_question
from guarita.wire.tokens import Tokens

__all__ = ["Call", "Conversation", "Script", "ScriptEnded", "ScriptedModel", "Step", "Tokens", "Turn", "each_question"]
