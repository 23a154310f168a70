"""A provider that costs next to nothing, so that only the contender is measured."""

import ssl
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from benchmarks.install import ROOT
from benchmarks.machine import LOAD_CORE, free_port, running, scratch_folder


@dataclass
class Mock:
    port: int
    ca_file: Path | None

    @property
    def origin(self) -> str:
        return f"{'https' if self.ca_file else 'http'}://127.0.0.1:{self.port}"

    def last_request(self) -> bytes:
        return self._get("/last-request")

    def end_slow_streams(self) -> int:
        """Returns how many were open."""
        return int(self._get("/end-slow-streams"))

    def _get(self, path: str) -> bytes:
        https = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca_file))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}), https)
        with direct.open(self.origin + path, timeout=60) as reply:
            return bytes(reply.read())


@contextmanager
def mock_provider(*, tls: bool = False) -> Iterator[Mock]:
    with scratch_folder() as folder:
        mock = Mock(free_port(), folder / "ca.pem" if tls else None)
        command = [sys.executable, "-m", "benchmarks.mock.server", str(mock.port)]
        if mock.ca_file:
            authority = trustme.CA()
            authority.cert_pem.write_to_path(mock.ca_file)
            authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
            command.append("server.pem")
        with running(command, core=LOAD_CORE, folder=folder, env={"PYTHONPATH": str(ROOT)}) as process:
            process.wait_for_port(mock.port)
            yield mock
