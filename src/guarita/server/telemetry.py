"""The server's logs and traces."""

import logging
import os
import threading
import traceback
from datetime import UTC, datetime
from importlib import import_module

import msgspec

from guarita.router.tracing import tracing
from guarita.wire.errors import SetupError


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            # An exception's own text may quote a prompt.
            line["exception"] = record.exc_info[0].__qualname__
            line["traceback"] = "".join(traceback.format_tb(record.exc_info[2]))
        return msgspec.json.encode(line).decode()


def log_as_json(access_log: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    threading.excepthook = _log_thread_failure
    if access_log:
        logging.getLogger("guarita.requests").setLevel(logging.INFO)


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    # A closed pipe is how uvicorn's health-check thread learns that its supervisor is done with it.
    if not isinstance(failure.exc_value, EOFError | ConnectionError):
        logging.getLogger("guarita.server").error("A thread failed.", exc_info=failure.exc_value)


def wants_traces() -> bool:
    """Raises if they are asked for and cannot be had."""
    wanted = any(map(os.environ.get, ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")))
    if wanted and os.environ.get("OTEL_SDK_DISABLED", "").lower() != "true":
        try:
            import_module("opentelemetry.exporter.otlp.proto.http")
        except ImportError:
            advice = "Install the `otel` extra, or set OTEL_SDK_DISABLED=true."
            raise SetupError(f"An OTLP endpoint is set. {advice}") from None
        return True
    return False


def export_traces() -> None:
    if not wants_traces():
        return
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(
        resource=Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "guarita")})
    )
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def flush_traces() -> None:
    """A worker ends by its signal, so the SDK's own exit handler never runs."""
    if tracing():
        from opentelemetry import trace

        if flush := getattr(trace.get_tracer_provider(), "force_flush", None):
            flush()
