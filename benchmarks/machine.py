"""Processes on this machine: which core they get, what they cost, and how they end."""

import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

Command = Sequence[str | Path]

_CORES = sorted(os.sched_getaffinity(0))
LOAD_CORE, SUBJECT_CORE = _CORES[0], _CORES[-1]


class BenchError(Exception):
    """A measurement cannot be taken, or cannot be trusted."""


def log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def require(program: str) -> str:
    if path := shutil.which(program):
        return path
    raise BenchError(f"The benchmark needs `{program}`. Install it with your system's package manager.")


def become_load() -> None:
    """Readies this process to send the load."""
    if LOAD_CORE == SUBJECT_CORE:
        sys.exit("The benchmark needs two cores: one for the contender, one for the load.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are ended too.
    os.sched_setaffinity(0, {LOAD_CORE})
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # In the cache, since /tmp is often held in memory, where a database's writes would cost nothing.
    with tempfile.TemporaryDirectory(prefix="run-", dir=os.environ["GUARITA_BENCH_CACHE"]) as folder:
        yield Path(folder)


def bare_environment(home: Path, extra: Mapping[str, str]) -> dict[str, str]:
    """No real key, proxy or setting of the user's reaches a contender."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", **extra}


@dataclass
class Process:
    popen: subprocess.Popen[bytes]
    output: Path

    def tree(self) -> list[psutil.Process]:
        self.check_alive()
        root = psutil.Process(self.popen.pid)
        return [root, *root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        """User and system time of every thread and child, past and present."""
        return sum(cpu_clock(p.pid) + sum(p.cpu_times()[2:4]) for p in self.tree())

    def memory_mb(self) -> float:
        return float(sum(p.memory_info().rss for p in self.tree())) / 1e6

    def descriptors(self) -> int:
        return sum(p.num_fds() for p in self.tree())

    def peak_memory_mb(self) -> float:
        """The kernel's high-water marks, which miss no spike between samples."""
        statuses = (Path(f"/proc/{p.pid}/status").read_text() for p in self.tree())
        return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / 1e6

    def ask(self, line: str, *, timeout: float) -> str:
        """Sends a line to a process that was started with `piped`, and reads one back."""
        assert self.popen.stdin and self.popen.stdout
        with suppress(BrokenPipeError):
            os.write(self.popen.stdin.fileno(), f"{line}\n".encode())
        if not select.select([self.popen.stdout], [], [], timeout)[0]:
            raise BenchError(f"it gave no answer in {timeout:.0f} s")
        if answer := self.popen.stdout.readline():
            return answer.decode()
        raise self._ended()

    def check_alive(self) -> None:
        if self.popen.poll() is not None:
            raise self._ended()

    def _ended(self) -> BenchError:
        last_lines = "\n".join(self.output.read_text(errors="replace").splitlines()[-15:])
        return BenchError(f"it ended early:\n{last_lines}")

    def check_loopback(self) -> None:
        listeners = [c.laddr for p in self.tree() for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
        if exposed := [address for address in listeners if address.ip != "127.0.0.1"]:
            raise BenchError(f"it listens beyond loopback, on {exposed}")

    def wait_for_port(self, port: int, timeout: float = 180) -> None:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            self.check_alive()
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                return
            time.sleep(0.005)
        raise BenchError(f"it was not listening after {timeout} s")


def cpu_clock(pid: int) -> float:
    # clock_getcpuclockid(3), which Python does not wrap. /proc counts in ticks of 10 ms; this, in nanoseconds.
    return time.clock_gettime((~pid << 3) | 2)


@contextmanager
def running(
    command: Command, *, core: int, folder: Path, env: Mapping[str, str], piped: bool = False
) -> Iterator[Process]:
    """Runs a command on one core, in `folder`, and ends it and its children afterwards."""
    output = folder / "output.log"
    with output.open("ab") as sink:
        popen = subprocess.Popen(
            [require("taskset"), "-c", str(core), *command],
            cwd=folder,
            env=bare_environment(folder, env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if piped else sink,
            stderr=sink,
            start_new_session=True,
        )
    try:
        yield Process(popen, output)
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(popen.pid, signal.SIGTERM)
            popen.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(popen.pid, signal.SIGKILL)
        popen.wait()
