import gc
import json
import threading
import time
from contextlib import suppress

import httpx
import pytest

from guarita.api.connection import MAX_HEAD_BYTES
from guarita.router.exchange import Exchange
from guarita.testing import faults
from guarita.testing.script import each_question
from guarita.wire.parsing import MAX_BODY_VALUES, MAX_DEPTH
from tests.api.hosts import host, model_at
from tests.api.sockets import answer, connect, head, request, rest
from tests.support.gateway import function, running
from tests.support.processes import OWN_MODEL, eventually, question

BODY_BYTES = 200_000


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = f"[limits]\nbody_bytes = {BODY_BYTES}\nopen_bytes = {BODY_BYTES}\n"
    limits += "open_requests = 2\nclient_timeout = 0.5\n"
    with running(tmp_path_factory.mktemp("strict"), OWN_MODEL + limits) as gateway:
        yield gateway


def post(gateway, content):
    headers = {"authorization": f"Bearer {gateway.key}"}
    return httpx.post(f"{gateway.url}/chat/completions", content=content, headers=headers, verify=False)


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(BODY_BYTES, 200), (BODY_BYTES + 1, 413), (20_000_000, 413)])
def test_a_body_is_refused_just_past_its_limit(strict, size, status, chunked):
    strict.fake.play(["Hello."])
    body = json.dumps(question()).encode().ljust(size)
    assert post(strict, iter([body]) if chunked else body).status_code == status


def test_a_declared_size_is_refused_before_the_body_comes(strict):
    with connect(strict) as connection:
        connection.sendall(head(strict.key, f"Content-Length: {'0' * 5000}{BODY_BYTES + 1}"))
        assert answer(connection).json["error"]["type"] == "request_too_large"


def test_a_million_tokens_with_images_fit_the_default_limit(gateway):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 8_000_000}}
    content = [{"type": "text", "text": "word " * 1_000_000}, image, image]
    assert gateway.client.chat.completions.create(**question(content)).choices[0].message.content == "Hello."


@pytest.mark.parametrize(("depth", "status"), [(MAX_DEPTH, 200), (MAX_DEPTH + 1, 400), (100_000, 400)])
@pytest.mark.parametrize(
    "field", [{"metadata": "@"}, {"tools": [{"type": "function", "function": {"name": "f", "parameters": "@"}}]}]
)
def test_nesting_is_refused_just_past_its_limit(gateway, field, depth, status):
    reply = post(gateway, json.dumps(question(**field)).replace('"@"', '{"a":' * depth + "1" + "}" * depth))
    assert reply.status_code == status
    assert (f"more than {MAX_DEPTH} levels" in reply.text) == (status == 400)


def test_too_many_tools_are_refused(gateway):
    reply = post(gateway, json.dumps(question(tools=[function(f"f{number}") for number in range(1025)])))
    assert reply.status_code == 400 and "1024" in reply.text.replace(",", "")


def test_a_body_that_never_ends_gets_a_408(strict):
    with connect(strict) as connection:
        connection.sendall(request(strict.key, question())[:-1])
        assert answer(connection).status == 408
        assert rest(connection) == b""


def test_open_requests_are_capped_and_given_back(strict):
    strict.fake.play(each_question(faults.stall()))
    with connect(strict) as first, connect(strict) as second:
        for connection in (first, second):
            connection.sendall(request(strict.key, question()))
        eventually(lambda: len(strict.fake.requests) == 2)
        refused = post(strict, json.dumps(question()))
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    strict.fake.play(each_question("Hello."))
    eventually(lambda: post(strict, json.dumps(question())).status_code == 200)


def test_the_bodies_of_open_requests_are_capped_together_and_given_back(strict):
    strict.fake.play(each_question(faults.stall()))
    body = json.dumps(question()).encode().ljust(BODY_BYTES)
    with connect(strict) as first:
        first.sendall(request(strict.key, question()))
        eventually(lambda: len(strict.fake.requests) == 1)
        assert post(strict, body).status_code == 429
    strict.fake.play(each_question("Hello."))
    eventually(lambda: post(strict, body).status_code == 200)


@pytest.mark.parametrize(("commas", "status"), [(MAX_BODY_VALUES - 100, 200), (MAX_BODY_VALUES, 413)])
def test_a_body_of_countless_values_is_refused_before_it_is_decoded(gateway, commas, status):
    gateway.fake.play(["Hello."])
    assert post(gateway, json.dumps(question() | {"metadata": [0] * commas})).status_code == status


def test_values_that_nest_without_commas_count_too(gateway):
    nested = json.loads("[" * 50 + "]" * 50)
    assert post(gateway, json.dumps(question() | {"metadata": [nested] * (MAX_BODY_VALUES // 50)})).status_code == 413


@pytest.mark.parametrize("fault", [faults.http_error(400), faults.drop("Half")])
@pytest.mark.parametrize("stream", [False, True])
def test_a_failed_request_is_freed_without_a_collection(gateway, fault, stream):
    gateway.fake.play(each_question(fault))
    gc.collect()
    gc.disable()
    try:
        post(gateway, json.dumps(question() | {"stream": stream}))
        assert gateway.fake.requests
        eventually(lambda: not any(type(each) is Exchange for each in gc.get_objects()))
    finally:
        gc.enable()


def test_neither_a_slow_model_nor_an_idle_connection_is_taken_for_a_slow_client(strict):
    strict.fake.play([faults.slow("Hello.", wait=1), "Hello."])
    with connect(strict) as connection:
        for pause in (0, 1):
            time.sleep(pause)
            connection.sendall(request(strict.key, question()))
            assert answer(connection).status == 200


@pytest.mark.parametrize("start", [b"", b"GET /health HTTP/1.1\r\nX: ", head("wrong", "Content-Length: 99999")])
def test_a_client_that_drips_is_dropped(strict, start):
    with connect(strict) as connection, pytest.raises(ConnectionError):
        connection.sendall(start)
        for _ in range(400):
            connection.sendall(b"a" if start else b"\r\n")
            time.sleep(0.05)


@pytest.mark.parametrize(("size", "status"), [(MAX_HEAD_BYTES - 500, 200), (MAX_HEAD_BYTES, 431)])
def test_headers_are_refused_just_past_their_limit(gateway, size, status):
    with connect(gateway) as connection:
        connection.sendall(request(gateway.key, question("x" * 1000), f"X-Long: {'a' * size}"))
        assert answer(connection).status == status
    gateway.client.chat.completions.create(**question())
    assert len(gateway.fake.requests) == 1 + (status == 200)


def test_a_path_just_past_the_limit_is_refused_as_too_long(gateway):
    with connect(gateway) as connection:
        connection.sendall(b"GET /v1/key?%b HTTP/1.1\r\nHost: x\r\n\r\n" % (b"a" * MAX_HEAD_BYTES))
        assert answer(connection).status == 431


@pytest.mark.parametrize("start", [b"GET /", head("wrong", "Transfer-Encoding: chunked") + b"0\r\nTrailer: "])
def test_a_path_or_trailer_without_end_is_cut_off(gateway, start):
    with connect(gateway) as connection, pytest.raises(ConnectionError):
        connection.sendall(start)
        for _ in range(1000):
            connection.sendall(b"a" * 2**16)


def test_a_client_that_reads_slowly_gets_a_reply_that_outlasts_its_timeout(tmp_path):
    with running(tmp_path, OWN_MODEL + "[limits]\nclient_timeout = 1") as gateway:
        gateway.fake.play(["x" * 8_000_000])
        with connect(gateway, receive_buffer=2**15) as connection:
            connection.sendall(request(gateway.key, question(), "Connection: close"))
            received = b""
            while piece := connection.recv(2**15):
                received += piece
                time.sleep(0.02)
    assert len(json.loads(received.partition(b"\r\n\r\n")[2])["choices"][0]["message"]["content"]) == 8_000_000


def test_a_client_that_does_not_read_holds_the_provider_back_and_is_dropped(tmp_path):
    event = b'data: {"choices":[{"index":0,"delta":{"content":"%b"}}]}\n\n' % (b"x" * 2**16)
    sent, stopped = [0], threading.Event()

    def endless(connection, _):
        connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        with suppress(OSError):
            while True:
                connection.sendall(event)
                sent[0] += len(event)
        stopped.set()

    with (
        host(endless) as port,
        running(tmp_path, model_at(f"http://127.0.0.1:{port}/v1") + "[limits]\nclient_timeout = 1") as gateway,
        connect(gateway, receive_buffer=4096) as connection,
    ):
        connection.sendall(request(gateway.key, question(model="acme/far", stream=True)))
        assert stopped.wait(20)
        # All but a little of it sits in the kernel's buffers, of which there are four.
        assert sent[0] < gateway.config.limits.reply_bytes // 2
        assert b"[DONE]" not in rest(connection)
