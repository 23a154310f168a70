"""OpenTelemetry spans. They are on once the program has imported OpenTelemetry's SDK, and cost nothing otherwise."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from opentelemetry.trace import Span

    from guarita.catalog.models import Endpoint
    from guarita.router.generation import Attempt

_OFF = nullcontext()
# Where the GenAI conventions' word differs from the catalog's.
_PROVIDER_NAMES = {"google": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai"}


def tracing() -> bool:
    return "opentelemetry.sdk.trace" in sys.modules


def span(
    name: str,
    attributes: Mapping[str, Any],
    kind: Literal["INTERNAL", "CLIENT", "SERVER"] = "INTERNAL",
    parent: Mapping[str, str] | None = None,
) -> AbstractContextManager["Span | None"]:
    """`parent` is the headers of the request being served."""
    return _span(name, attributes, kind, parent) if tracing() else _OFF


def trace_headers() -> dict[str, str]:
    """The current span for the next hop. Baggage is left out, as that hop may be another company."""
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    headers: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(headers)
    return headers


def describe_attempt(current: "Span", endpoint: "Endpoint", attempt: "Attempt") -> None:
    from opentelemetry.trace import StatusCode

    current.update_name(f"chat {endpoint.model}")
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDER_NAMES.get(attempt.provider, attempt.provider),
        "gen_ai.request.model": endpoint.model,
        "gen_ai.response.id": attempt.upstream_id,
        "gen_ai.usage.input_tokens": attempt.tokens.prompt,
        "gen_ai.usage.output_tokens": attempt.tokens.completion,
        "gen_ai.usage.cache_read.input_tokens": attempt.tokens.cache_read or None,
        "gen_ai.usage.cache_creation.input_tokens": attempt.tokens.cache_write or None,
        "error.type": attempt.error,
    }
    current.set_attributes({name: value for name, value in attributes.items() if value is not None})
    if attempt.error:
        current.set_status(StatusCode.ERROR)


@contextmanager
def _span(name: str, attributes: Mapping[str, Any], kind: str, parent: Mapping[str, str] | None) -> Iterator["Span"]:
    from opentelemetry import propagate, trace

    # An exception's text may quote content, so only its type is recorded.
    with trace.get_tracer("guarita").start_as_current_span(
        name,
        None if parent is None else propagate.extract(parent),
        trace.SpanKind[kind],
        attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_attribute("error.type", getattr(error, "kind", type(error).__name__))
            current.set_status(trace.StatusCode.ERROR)
            raise
