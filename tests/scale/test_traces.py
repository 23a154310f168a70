"""One trace, from an agent in one process through a gateway in another to the provider."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from guarita.testing import Call, faults
from tests.support.processes import MODEL

trace_service = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")

AGENT = f"""
import asyncio, sys
from guarita import Agent, Principal, anyone, tool
from guarita.server.telemetry import export_traces

@tool.read(authorize=anyone)
def look(order: str) -> str:
    '''Look up an order.'''
    return "PRIVATE result"

async def main():
    async with Agent("{MODEL}", tools=[look], base_url=sys.argv[1], api_key=sys.argv[2]) as agent:
        print((await agent.run("PRIVATE prompt", principal=Principal("ana"))).text)

export_traces()
asyncio.run(main())
"""


@pytest.fixture
def collector():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.batches.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.batches = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_run_is_one_trace_without_content_and_is_flushed_at_exit(fleet, collector):
    # With an hour between batches, only the flush at exit can send them.
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": "3600000",
    }
    server = fleet.serve("--workers", "2", env=env)
    busy = faults.http_error(503, "PRIVATE reason", retry_after=0.01)
    fleet.fake.play([busy, Call("look", {"order": "PRIVATE argument"}), "PRIVATE answer"])
    command = [sys.executable, "-c", AGENT, server.url, fleet.key()]
    assert subprocess.check_output(command, env=fleet.env | env, cwd=fleet.folder, text=True) == "PRIVATE answer\n"
    assert server.stop() == 0

    assert b"PRIVATE" not in b"".join(collector.batches)
    exported = trace_service.ExportTraceServiceRequest.FromString(b"".join(collector.batches))
    spans = {
        span.span_id.hex(): span
        for each in exported.resource_spans
        for scope in each.scope_spans
        for span in scope.spans
    }
    assert len({span.trace_id for span in spans.values()}) == 1
    assert any(span.name == "execute_tool look" for span in spans.values())

    def ancestry(span):
        return [span.name, *(ancestry(spans[span.parent_span_id.hex()]) if span.parent_span_id else ())]

    attempts = [spans[request.headers["traceparent"].split("-")[2]] for request in fleet.fake.requests]
    for attempt in attempts:
        *chain, root = ancestry(attempt)
        assert chain == ["chat small", "POST /v1/chat/completions", f"chat {MODEL}"] and root.startswith("invoke_agent")
    failed, _, last = ({each.key: each.value for each in attempt.attributes} for attempt in attempts)
    assert failed["error.type"].string_value == "provider_overloaded"
    assert last["gen_ai.provider.name"].string_value == "lab" and last["gen_ai.usage.output_tokens"].int_value > 0
