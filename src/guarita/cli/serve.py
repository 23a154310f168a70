"""`guarita serve`."""

import json
import shlex
import signal
import sys
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from guarita.accounts import first_run
from guarita.cli.options import Flag
from guarita.config import Config, load_config
from guarita.server.running import listen, serve, url_of
from guarita.server.telemetry import wants_traces
from guarita.store.database import Database

_EXAMPLE_MODELS = ("openai/gpt-6-luna", "anthropic/claude-sonnet-5.5", "google/gemini-3.8-flash")


def command(
    *,
    config: Path | None = None,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))] = 8414,
    workers: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=256))] = 1,
    access_log: Flag = False,
) -> None:
    """Run the gateway.

    On an empty database it makes an API key and an admin token, and prints each once.

    Parameters
    ----------
    config
        The configuration file. The default is ./guarita.toml, if there is one.
    host
        The address to listen on. Put TLS in front before you open it to a network.
    port
        The port to listen on. 0 picks a free one.
    workers
        How many processes serve requests. One for each core is a good start.
    access_log
        Log every request, not only those that fail. Content is never logged.
    """
    settings = load_config(config)
    wants_traces()
    # The socket comes first: a key is shown only once, so it must not be made by a start that fails.
    with listen(host, port) as listener:
        with Database(settings.database) as database:
            database.migrate()
            key, admin = first_run(database)
        # uvicorn raises the signal again once it has drained, which would skip the exit handlers.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        print(_greeting(url_of(listener), settings, key, admin), flush=True)
        with suppress(KeyboardInterrupt):
            serve(settings, config, listener, workers, access_log)


def _greeting(url: str, config: Config, key: str | None, admin: str | None) -> str:
    usable = [provider.slug for provider in config.catalog.providers.values() if provider.usable]
    advice = "none yet. Set a key such as OPENAI_API_KEY or ANTHROPIC_API_KEY, and start again"
    lines = [f"Guarita is listening on {url}/v1", f"Providers: {', '.join(usable) or advice}."]
    if key:
        body = json.dumps({"model": _example_model(config), "messages": [{"role": "user", "content": "Hello"}]})
        lines += [
            f"\nYour first API key, shown only now:\n\n  {key}\n\nTry it:\n",
            f"  curl {url}/v1/chat/completions -H 'Authorization: Bearer {key}' -d {shlex.quote(body)}",
        ]
    if admin:
        lines.append(
            f"\nTo open the console at {url}/console, log in with this admin token, shown only now:\n\n  {admin}\n"
        )
    return "\n".join(lines)


def _example_model(config: Config) -> str:
    models = chain(filter(None, map(config.catalog.get, _EXAMPLE_MODELS)), config.catalog)
    usable = (model.id for model in models if any(endpoint.provider.usable for endpoint in model.endpoints))
    return next(usable, _EXAMPLE_MODELS[0])
