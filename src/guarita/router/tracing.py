"""OpenTelemetry spans. They are on once the program has imported OpenTelemetry, and cost nothing otherwise."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_OFF = nullcontext()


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
