"""What each provider refuses, as pure functions of a request.

These judge Guarita's own translations, so they are written from the providers' SDKs, documentation and recorded
traffic, and share no code or data with `guarita.dialects` or `guarita.catalog`.
"""

from guarita.testing.refusals import anthropic, chat, gemini, responses
from guarita.testing.refusals.base import Refusal
from guarita.testing.request import Received

__all__ = ["Received", "Refusal", "check"]

_DIALECTS = {"openai-chat": chat, "openai-responses": responses, "anthropic": anthropic, "gemini": gemini}


def check(request: Received) -> None:
    """Raises the `Refusal` that the provider would answer with. Also sets `request.thinking`."""
    dialect = _DIALECTS[request.dialect]
    try:
        request.thinking = dialect.thinks(request)
        dialect.check(request)
    except KeyError as missing:
        raise Refusal(f"Missing required parameter: {missing}.") from missing
    except (TypeError, AttributeError, IndexError) as error:
        raise Refusal(f"A parameter has the wrong type: {error}.") from error
