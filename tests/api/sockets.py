"""HTTP written by hand, for what a client library would not send."""

import http.client
import json
import socket
from contextlib import suppress
from urllib.parse import urlsplit


def connect(gateway, receive_buffer=None):
    connection = socket.socket()
    connection.settimeout(20)
    if receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    connection.connect(("127.0.0.1", urlsplit(gateway.url).port))
    return connection


def head(key, *headers):
    lines = ["POST /v1/chat/completions HTTP/1.1", "Host: gateway", f"Authorization: Bearer {key}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def request(key, body, *headers):
    text = json.dumps(body).encode()
    return head(key, f"Content-Length: {len(text)}", *headers) + text


def answer(connection):
    """The next response, with its decoded body as `json`."""
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.json = json.loads(response.read())
    return response


def rest(connection):
    """All that comes until the gateway ends the connection."""
    pieces = []
    with suppress(ConnectionError):
        while piece := connection.recv(2**16):
            pieces.append(piece)
    return b"".join(pieces)
