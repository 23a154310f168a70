"""What a provider's failure means for the caller, and for the next try."""

import re
from collections.abc import Iterable

from guarita.catalog.models import Endpoint, Provider
from guarita.dialects.base import Failure
from guarita.wire.errors import GatewayError, Kind

# Providers quote a refused key with its middle hidden, which still gives away both ends.
_MASKED_KEY = r"[\w-]*(?:\*{3,}|\.{3})[\w-]{2,}"


def kind_of(failure: Failure) -> Kind:
    status = failure.status
    if failure.kind:
        return failure.kind
    if status in (400, 413, 422):
        return "invalid_request"
    if status in (401, 402, 403):
        return "provider_authentication"
    if status in (408, 504):
        return "timeout"
    if status == 429:
        return "rate_limit_exceeded"
    return "provider_overloaded" if status in (503, 529) else "provider_unavailable"


def blames_request(kind: Kind) -> bool:
    return kind in ("invalid_request", "context_length_exceeded", "content_policy_violation")


def worth_retrying(failure: Failure) -> bool:
    """At the same endpoint."""
    kind = kind_of(failure)
    if blames_request(kind) or kind == "provider_authentication":
        return False
    if failure.retry is not None:
        return failure.retry
    return kind == "invalid_tool_call" or failure.status in (0, 408, 409, 429) or failure.status >= 500


def explain(failure: Failure, endpoint: Endpoint, providers: Iterable[Provider]) -> GatewayError:
    kind, provider = kind_of(failure), endpoint.provider
    reason, code = failure.message, failure.code
    for other in providers:
        if other.api_key and len(other.api_key) >= 4:
            reason, code = reason.replace(other.api_key, "[key]"), code and code.replace(other.api_key, "[key]")
    if kind == "provider_authentication":
        status = 502
        message = (
            f"{provider.name} refused this gateway's own key or account. Your Guarita key is fine; the operator must "
            f"check {provider.api_key_env or 'its key'}. It said: {re.sub(_MASKED_KEY, '[key]', reason)}"
        )
    elif blames_request(kind):
        status, message = 400, f"{provider.name} refused the request: {reason}"
    else:
        status = {"rate_limit_exceeded": 429, "timeout": 504, "provider_overloaded": 503}.get(kind, 502)
        message = f"{provider.name} {'failed' if failure.status else 'could not be reached'}: {reason}"
    metadata = {"provider_name": provider.name, "provider_status": failure.status or None, "provider_code": code}
    return GatewayError(status, kind, message, retry_after=failure.retry_after, metadata=metadata)
