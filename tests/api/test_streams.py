import json

import openai
import pytest

from guarita.accounts import create_key, find_key
from guarita.store.tables import ledger
from guarita.testing import faults
from tests.api.sockets import connect, request
from tests.support.gateway import SIX
from tests.support.processes import eventually, question


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "mistral"])
def test_text_is_passed_on_before_the_provider_has_finished(gateway, provider):
    gateway.fake.play([faults.stall("So far.")])
    with gateway.client.chat.completions.create(**question(model=SIX[provider]), stream=True) as stream:
        text = ""
        while text != "So far.":
            text += next(stream).choices[0].delta.content or ""
        assert not gateway.fake.requests[0].done.is_set()


def test_a_whole_stream_ends_in_usage_and_done(http):
    reply = http.post("/v1/chat/completions", json=question(stream=True))
    *_, last, done, _ = reply.text.split("\n\n")
    last = json.loads(last.removeprefix("data: "))
    assert (reply.headers["content-type"], done) == ("text/event-stream", "data: [DONE]")
    assert last["id"] == reply.headers["x-generation-id"] and last["usage"]["cost"] > 0


def test_a_cut_stream_never_looks_whole(gateway, http):
    gateway.fake.play([faults.cut("Half")] * 2)
    with pytest.raises(openai.APIError, match="failed"):
        list(gateway.client.chat.completions.create(**question(), stream=True))
    assert "[DONE]" not in http.post("/v1/chat/completions", json=question(stream=True)).text


@pytest.mark.parametrize("size", [2, 100_000, 1_000_000])
@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_stops_the_provider_and_pays_an_estimate(gateway, http, database, stream, size):
    gateway.fake.play([faults.stall("So far." if stream else None)])
    key = create_key(database, "leaver")
    with connect(gateway) as connection:
        connection.sendall(request(key, question("x" * size, stream=stream)))
        (upstream,) = eventually(lambda: gateway.fake.requests)
        if stream:
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
    assert upstream.done.wait(10) and upstream.hung_up

    def recorded():
        with database.snapshot() as conn:
            return conn.execute(ledger.select().where(ledger.c.key_id == find_key(database, key).id)).all()

    (row,) = eventually(recorded)
    record = http.get(f"/v1/generation?id={row.id}", headers={"authorization": f"Bearer {key}"}).json()["data"]
    assert (record["status"], record["cancelled"], record["estimated"]) == (499, True, True)
    assert record["total_cost"] > 0 and record["tokens_prompt"] >= size // 4


def test_a_client_that_leaves_half_way_through_its_body_starts_nothing(gateway, caplog):
    with connect(gateway) as connection:
        connection.sendall(request(gateway.key, question())[:-1])
    gateway.client.chat.completions.create(**question())
    assert len(gateway.fake.requests) == 1
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
