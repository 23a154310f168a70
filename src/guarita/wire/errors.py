"""The one error that callers of the gateway see, and its body on the wire."""

from typing import Any, Literal

Kind = Literal[
    "invalid_request",
    "context_length_exceeded",
    "content_policy_violation",
    "authentication",
    "payment_required",
    "permission_denied",
    "not_found",
    "request_too_large",
    "rate_limit_exceeded",
    "invalid_tool_call",
    "provider_authentication",
    "provider_overloaded",
    "provider_unavailable",
    "timeout",
    "unavailable",
    "server",
]


class GatewayError(Exception):
    """A request that was refused or could not be served. `message` is safe to show to the caller."""

    def __init__(
        self,
        status: int,
        kind: Kind,
        message: str,
        *,
        param: str | None = None,
        retry_after: float | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind
        self.message = message
        self.param = param
        self.retry_after = retry_after
        self.metadata = metadata or {}

    def body(self) -> dict[str, Any]:
        return {
            "code": self.status,
            "type": self.kind,
            "message": self.message,
            "param": self.param,
            "metadata": {"error_type": self.kind, **self.metadata},
        }


def invalid(message: str, param: str | None = None) -> GatewayError:
    """A 400. `param` is the place in the request, such as `messages[2].tool_call_id`."""
    return GatewayError(400, "invalid_request", message, param=param)


def shutting_down() -> GatewayError:
    return GatewayError(503, "unavailable", "The gateway is shutting down. Send the request again.")


class SetupError(Exception):
    """A mistake in a file, an option or the environment. The message names it and says what to do."""
