"""Loopback hosts that do what the fake provider does not."""

import contextlib
import socketserver
import threading


@contextlib.contextmanager
def host(handle):
    """Calls `handle(connection, head)` for each connection, and yields the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            head = b""
            with contextlib.suppress(OSError):
                while b"\r\n\r\n" not in head and (piece := self.request.recv(2**16)):
                    head += piece
                handle(self.request, head)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def model_at(url):
    """The configuration of `acme/far`."""
    return f"""
[providers.far]
base_url = "{url}"
api_key_env = "OPENAI_API_KEY"

[[models."acme/far".endpoints]]
provider = "far"
model = "far"

[routing]
retries = 0
"""
