"""Which hosts the gateway contacts, and how."""

import select
import socket
import ssl
from urllib.parse import urlsplit

import openai
import pytest
import trustme

from guarita.config import load_config
from guarita.testing import FakeProvider
from tests.api.hosts import host, model_at
from tests.support.gateway import SIX, running
from tests.support.processes import question


@pytest.mark.parametrize("provider", SIX)
def test_a_media_url_is_passed_on_and_never_fetched(gateway, provider):
    visits = []
    with host(lambda _, head: visits.append(head)) as port:
        url = f"http://127.0.0.1:{port}/photo.png"
        asked = question([{"type": "image_url", "image_url": {"url": url}}], model=SIX[provider])
        try:
            gateway.client.chat.completions.create(**asked)
            assert url.encode() in gateway.fake.requests[0].raw
        except (openai.NotFoundError, openai.BadRequestError) as refusal:
            assert "image" in refusal.message and not gateway.fake.requests
    assert visits == []


def test_a_redirect_is_not_followed(tmp_path):
    visits = []

    def redirect(connection, _):
        location = b"location: http://127.0.0.1:%d/v1/chat/completions" % elsewhere
        connection.sendall(b"HTTP/1.1 307 Moved\r\n%b\r\ncontent-length: 0\r\n\r\n" % location)
        while connection.recv(4096):
            pass

    with (
        host(lambda _, head: visits.append(head)) as elsewhere,
        host(redirect) as port,
        running(tmp_path, model_at(f"http://127.0.0.1:{port}/v1")) as gateway,
        pytest.raises(openai.InternalServerError) as caught,
    ):
        gateway.client.chat.completions.create(**question(model="acme/far"))
    assert (caught.value.status_code, caught.value.body["metadata"]["provider_status"], visits) == (502, 307, [])


@pytest.fixture
def secure():
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "models.invalid").configure_cert(context)
    with FakeProvider(tls=context) as fake:
        fake.authority = authority
        yield fake


@pytest.fixture
def trusted(secure, tmp_path, monkeypatch):
    """Puts `ca_file` at the top of the gateway's configuration."""

    def load(path, env):
        secure.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        path.write_text(f'ca_file = "ca.pem"\n{path.read_text()}')
        return load_config(path, env=env)

    monkeypatch.setattr("tests.support.gateway.load_config", load)


def test_an_unknown_authority_is_refused_with_the_remedy(secure, tmp_path):
    with running(tmp_path, model_at(secure.base_url())) as gateway, pytest.raises(openai.APIError, match="ca_file"):
        gateway.client.chat.completions.create(**question(model="acme/far"))
    assert secure.requests == []


def test_ca_file_is_trusted(secure, trusted, tmp_path):
    with running(tmp_path, model_at(secure.base_url())) as gateway:
        assert gateway.client.chat.completions.create(**question(model="acme/far")).choices[0].message.content


@pytest.mark.parametrize("stream", [False, True])
def test_https_proxy_carries_a_tunnel_and_sees_no_key(secure, trusted, tmp_path, stream):
    heads = []

    def tunnel(client, head):
        heads.append(head.decode())
        with socket.create_connection(("127.0.0.1", urlsplit(secure.url).port)) as provider:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while piece := (source := select.select([client, provider], [], [])[0][0]).recv(2**16):
                (provider if source is client else client).sendall(piece)

    with host(tunnel) as port:
        env = {"HTTPS_PROXY": f"http://ana:secret@127.0.0.1:{port}"}
        with running(tmp_path, model_at("https://models.invalid/lab/v1"), env) as gateway:
            reply = gateway.ask("acme/far", question()["messages"], stream=stream)
    assert reply.choices[0].message.content == "Hello."
    (head,), (received,) = heads, secure.requests
    assert head.startswith("CONNECT models.invalid:443 ") and "Basic YW5hOnNlY3JldA==" in head
    assert gateway.fake.api_key("openai") not in head and "proxy-authorization" not in received.headers


def test_a_proxys_refusal_does_not_show_its_password(tmp_path):
    with host(lambda connection, _: connection.sendall(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n")) as port:
        env = {"HTTPS_PROXY": f"http://ana:secret@127.0.0.1:{port}"}
        with (
            running(tmp_path, model_at("https://models.invalid/v1"), env) as gateway,
            pytest.raises(openai.InternalServerError, match="proxy") as caught,
        ):
            gateway.client.chat.completions.create(**question(model="acme/far"))
    assert "secret" not in caught.value.response.text
