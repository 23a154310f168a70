"""Several workers on one SQLite file."""

import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from guarita.accounts import revoke_key
from guarita.testing import faults
from guarita.wire.money import PICOS_PER_USD
from tests.api.sockets import answer, connect, head
from tests.support.processes import Fleet, alive, eventually, question

LONG = "word " * 20


def refuses_connections(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) != 0


def a_client_for_each_worker(server, stack):
    """Each keeps one connection, which that worker holds."""
    clients = {}

    def connect():
        client = stack.enter_context(httpx.Client(base_url=server.root, verify=False, timeout=30))
        address = client.get("/health").extensions["network_stream"].get_extra_info("client_addr")
        for worker in set(server.workers) - set(clients):
            if any(each.raddr == address for each in worker.net_connections()):
                clients[worker] = client
                return len(clients) == 2
        client.close()
        return False

    eventually(connect, 60)
    return clients


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def scrape(client, server):
    admin = re.search(r"guarita-admin-\w+", server.output)[0]
    totals = {}
    for family in text_string_to_metric_families(client.get("/metrics", headers=bearer(admin)).text):
        for sample in family.samples:
            totals[sample.name] = totals.get(sample.name, 0) + sample.value
    return totals


def test_workers_share_metrics_and_revocations_and_are_replaced(fleet):
    server = fleet.serve("--workers", "2")
    key = fleet.key()
    with ExitStack() as stack:
        clients = a_client_for_each_worker(server, stack)
        for client in [*clients.values()] * 5:
            assert client.post("/v1/chat/completions", json=question(), headers=bearer(key)).status_code == 200
            assert client.get("/metrics", headers=bearer(key)).status_code == 401
        first, second = (scrape(client, server) for client in clients.values())
        assert first == second
        assert first["guarita_requests_total"] == first["guarita_request_duration_seconds_count"] == 10
        assert (first["guarita_refusals_total"], first["guarita_open_requests"]) == (10, 0)
        assert first["guarita_cost_usd_total"] == sum(row.cost for row in fleet.ledger().values()) / PICOS_PER_USD

        revoke_key(fleet.database, key)
        for client in clients.values():
            eventually(lambda client=client: client.get("/v1/key", headers=bearer(key)).status_code == 401, 5)

        victim, survivor = clients
        victim.kill()
        eventually(lambda: victim not in server.workers and len(server.workers) == 2)
        assert scrape(clients[survivor], server)["guarita_requests_total"] == 10


@pytest.mark.parametrize(
    ("workers", "how", "code"), [("1", signal.SIGTERM, 0), ("2", signal.SIGTERM, 0), ("2", signal.SIGKILL, -9)]
)
def test_a_stop_refuses_newcomers_drains_streams_and_leaves_nothing_behind(fleet, workers, how, code):
    server = fleet.serve("--workers", workers)
    children = server.workers
    fleet.fake.play([faults.slow(LONG, pace=0.1)])
    with openai.OpenAI(base_url=server.url, api_key=fleet.key(), max_retries=0) as client:
        stream = client.chat.completions.create(**question(), stream=True)
        server.process.send_signal(how)
        eventually(lambda: refuses_connections(server))
        assert not fleet.fake.requests[0].done.is_set()
        chunks = list(stream)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1]) == LONG
    assert server.process.wait(30) == code
    eventually(lambda: not any(map(alive, children)))
    assert fleet.ledger()[chunks[0].id].status == 200
    assert server.errors == ""
    assert not list(fleet.folder.glob("guarita-metrics-*"))


def test_what_outlasts_the_drain_is_told_so_and_recorded(tmp_path):
    with Fleet(tmp_path, "[limits]\ndrain_timeout = 1") as fleet, ThreadPoolExecutor() as pool:
        server = fleet.serve()
        key = fleet.key()
        fleet.fake.play(lambda _: faults.stall("So far."))
        plain, streamed = (pool.submit(server.post, key, question(stream=stream)) for stream in (False, True))
        eventually(lambda: len(fleet.fake.requests) == 2)
        assert server.stop() == 0
        assert (plain.result().status_code, plain.result().json()["error"]["type"]) == (503, "unavailable")
        assert "shutting down" in streamed.result().text and "[DONE]" not in streamed.result().text
        assert [row.estimated for row in fleet.ledger().values()] == [1, 1]
        assert not any("traceback" in line for line in server.log)


def test_an_upload_that_outlasts_the_drain_is_told_so(tmp_path):
    with Fleet(tmp_path, "[limits]\ndrain_timeout = 1") as fleet, connect(server := fleet.serve()) as connection:
        connection.sendall(head(fleet.key(), "Content-Length: 100", "Expect: 100-continue"))
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        assert server.stop() == 0
        assert answer(connection).json["error"]["type"] == "unavailable"
        assert not any("traceback" in line for line in server.log)


def test_a_worker_that_cannot_start_stops_the_server_with_the_cause(fleet):
    server = fleet.serve("--workers", "2")
    (fleet.folder / "guarita.toml").write_text("databse = 1")
    server.workers[0].kill()
    assert server.process.wait(60) == 1
    assert "databse" in server.errors and "Traceback" not in server.errors
