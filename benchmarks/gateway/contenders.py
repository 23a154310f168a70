"""How each gateway is configured and started."""

import json
import re
import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gateway.load import Endpoint
from benchmarks.install import environment
from benchmarks.machine import (
    SUBJECT_CORE,
    BenchError,
    Command,
    Process,
    bare_environment,
    free_port,
    require,
    running,
    scratch_folder,
)
from benchmarks.mock import Mock

PEERS = Path(__file__).parent / "peers"
UPSTREAM_MODEL = "claude-sonnet-4-5"
UPSTREAM_KEY = {"ANTHROPIC_API_KEY": "mock-key"}


@dataclass
class Launch:
    command: Command
    env: dict[str, str]
    endpoint: Endpoint  # Port 0: the server chooses one, and prints `port=N`.


def guarita_settings(mock: Mock) -> str:
    trust = f"ca_file = {json.dumps(str(mock.ca_file))}\n" if mock.ca_file else ""
    return f'{trust}\n[providers.anthropic]\nbase_url = "{mock.origin}/v1"\n'


def guarita(folder: Path, mock: Mock) -> Launch:
    """As users run it: a budgeted key, the ledger and call checks, and no setting changed."""
    program, port = environment("guarita") / "bin" / "guarita", free_port()
    (folder / "guarita.toml").write_text(f'database = "sqlite:///guarita.db"\n{guarita_settings(mock)}')
    made = subprocess.run(
        [program, "keys", "create", "bench", "--budget", "100000", "--config", "guarita.toml"],
        cwd=folder,
        env=bare_environment(folder, UPSTREAM_KEY),
        capture_output=True,
        text=True,
    )
    if made.returncode:
        raise BenchError(f"`guarita keys create` failed:\n{made.stderr[-1500:]}")
    return Launch(
        [program, "serve", "--config", "guarita.toml", "--port", str(port)],
        UPSTREAM_KEY,
        Endpoint(port, "anthropic/claude-sonnet-4.5", {"authorization": f"Bearer {made.stdout.strip()}"}),
    )


def tensorzero(folder: Path, mock: Mock) -> Launch:
    (folder / "tensorzero.toml").write_text(f"""
        [gateway]
        disable_pseudonymous_usage_analytics = true
        observability.enabled = false

        [models.claude]
        routing = ["mock"]

        [models.claude.providers.mock]
        type = "anthropic"
        model_name = "{UPSTREAM_MODEL}"
        api_base = "{mock.origin}/v1/"
        api_key_location = "env::ANTHROPIC_API_KEY"
    """)
    return Launch(
        [environment("tensorzero") / "bin" / "python", PEERS / "tensorzero_server.py"],
        UPSTREAM_KEY,
        Endpoint(0, "tensorzero::model_name::claude", path="/openai/v1/chat/completions"),
    )


def portkey(folder: Path, mock: Mock) -> Launch:
    server, port = environment("portkey") / "node_modules/@portkey-ai/gateway/build/start-server.js", free_port()
    headers = {
        "authorization": "Bearer mock-key",
        "x-portkey-provider": "anthropic",
        "x-portkey-custom-host": f"{mock.origin}/v1",
    }
    return Launch(
        [require("node"), "--require", PEERS / "loopback.cjs", server, f"--port={port}", "--headless"],
        {"NODE_ENV": "production"},
        Endpoint(port, UPSTREAM_MODEL, headers),
    )


def litellm(folder: Path, mock: Mock) -> Launch:
    program, port, key = environment("litellm") / "bin" / "litellm", free_port(), "sk-bench-5f0c2a7e91d44b38a6c1e07d"
    route = {"model": f"anthropic/{UPSTREAM_MODEL}", "api_base": mock.origin, "api_key": "os.environ/ANTHROPIC_API_KEY"}
    config = {
        "model_list": [{"model_name": "claude", "litellm_params": route}],
        "general_settings": {"master_key": key},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    bundled = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    settings = {"LITELLM_TELEMETRY_DISABLED": "true", "LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
    return Launch(
        [program, "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)],
        UPSTREAM_KEY | settings | {f"LITELLM_LOCAL_{name}": "True" for name in bundled},
        Endpoint(port, "claude", {"authorization": f"Bearer {key}"}),
    )


CONTENDERS: dict[str, Callable[[Path, Mock], Launch]] = {
    "guarita": guarita,
    "tensorzero": tensorzero,
    "portkey": portkey,
    "litellm": litellm,
}


@dataclass
class Gateway:
    process: Process
    endpoint: Endpoint
    folder: Path
    launched_at: float

    def check_ledger(self) -> str:
        """Guarita's ledger must have a row for each request that it answered."""
        answered = self.endpoint.statuses[200]
        with closing(sqlite3.connect(self.folder / "guarita.db")) as database:
            (rows,) = database.execute("SELECT count(*) FROM guarita_ledger").fetchone()
        if not answered <= rows <= self.endpoint.statuses.total():
            raise BenchError(f"its ledger has {rows:,} rows for {answered:,} answers")
        return f"Guarita's ledger has {rows:,} rows for {answered:,} answers."


@contextmanager
def serving(name: str, mock: Mock) -> Iterator[Gateway]:
    with scratch_folder() as folder:
        launch = CONTENDERS[name](folder, mock)
        launched_at = time.perf_counter()
        with running(launch.command, core=SUBJECT_CORE, folder=folder, env=launch.env) as process:
            launch.endpoint.port = launch.endpoint.port or _printed_port(process)
            process.wait_for_port(launch.endpoint.port)
            yield Gateway(process, launch.endpoint, folder, launched_at)


def _printed_port(process: Process) -> int:
    while not (found := re.search(r"port=(\d+)\n", process.output.read_text())):
        process.check_alive()
        time.sleep(0.005)
    return int(found[1])
