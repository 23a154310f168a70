"""The APIs that providers speak: bytes in, bytes out, and no I/O."""

from collections.abc import Mapping

from guarita.catalog.rules import DialectName
from guarita.dialects import anthropic, gemini, openai_chat, openai_responses
from guarita.dialects.base import Dialect

DIALECTS: Mapping[DialectName, Dialect] = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
}
