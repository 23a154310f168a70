import httpx
import pytest

from guarita.testing import faults

HELLO = {"messages": [{"role": "user", "content": "Olá"}]}
# The path, the body and the words that end a whole stream.
HOSTS = {
    "chat": ("chat/completions", {"model": "m", **HELLO}, "[DONE]"),
    "responses": ("responses", {"model": "gpt-4o", "input": "Olá"}, "response.completed"),
    "anthropic": ("messages", {"model": "claude-haiku-4-5", "max_tokens": 9, **HELLO}, "message_stop"),
    "gemini": (
        "models/gemini-2.0-flash:streamGenerateContent?alt=sse",
        {"contents": [{"parts": [{"text": "Olá"}]}]},
        "STOP",
    ),
}
every_dialect = pytest.mark.parametrize("host", HOSTS)


@pytest.fixture(scope="module")
def send(fake):
    def send(host, step, timeout=10, stream=True):
        fake.play([step])
        path, body, _ = HOSTS[host]
        body = body if host == "gemini" else body | {"stream": stream}
        return http.post(f"{fake.base_url()}/{path}", json=body, timeout=timeout)

    with httpx.Client(headers={"anthropic-version": "2023-06-01"}) as http:
        yield send


@every_dialect
def test_a_retry_hint_comes_in_the_providers_own_place(send, host):
    response = send(host, faults.http_error(429, "Slow down", retry_after=2))
    error = response.json()["error"]
    assert (response.status_code, error["message"]) == (429, "Slow down")
    assert (error["details"][0]["retryDelay"] if host == "gemini" else response.headers["retry-after"] + "s") == "2s"


@every_dialect
def test_a_broken_stream_has_its_content_and_no_ending(send, host):
    ending = HOSTS[host][2]
    assert ending in send(host, faults.slow("Half", pace=0.001)).text
    cut, failed = send(host, faults.cut("Half")).text, send(host, faults.error_event("Half", message="Oops")).text
    assert "Half" in cut and ending not in cut
    assert failed.index("Half") < failed.index("Oops") and ending not in failed


@pytest.mark.parametrize(
    ("host", "word"), [("gemini", "MALFORMED_FUNCTION_CALL"), ("responses", "response.failed"), ("chat", '"error"')]
)
def test_a_failure_comes_under_http_200(send, host, word):
    response = send(host, faults.failure())
    assert response.status_code == 200
    assert word in response.text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("after", [None, "Half"])
def test_a_dropped_connection_is_an_http_error(send, after, stream):
    with pytest.raises(httpx.RemoteProtocolError):
        send("chat", faults.drop(after), stream=stream)


@pytest.mark.parametrize("step", [faults.bad_json(), faults.cut("Half")])
def test_a_broken_plain_reply_is_not_json(send, step):
    with pytest.raises(ValueError):
        send("chat", step, stream=False).json()


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_gives_up_on_a_stall_is_seen_to_hang_up(fake, send, stream):
    with pytest.raises(httpx.ReadTimeout):
        send("chat", faults.stall(), timeout=0.3, stream=stream)
    [request] = fake.requests
    assert request.done.wait(10) and request.hung_up
    send("chat", "Whole", stream=stream)
    assert fake.requests[0].done.wait(10) and not fake.requests[0].hung_up
