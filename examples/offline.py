"""Runs an example, unchanged, with no provider key:  python examples/offline.py examples/toolbox_loop.py

The gateway is real. The provider is a stand-in that follows the few rules in `pretend`. Nothing is kept afterwards.
"""

import asyncio
import contextlib
import json
import os
import re
import runpy
import sys
import tempfile
import threading
from pathlib import Path

from guarita.accounts import create_key
from guarita.config import load_config
from guarita.server import serving
from guarita.store.database import Database
from guarita.testing import Call, Conversation, FakeProvider


def pretend(conversation: Conversation) -> Call | str:
    if conversation.results:
        result = json.loads(conversation.results[-1])
        return result.get("message") or f"The shop says: {json.dumps(result.get('data', result), ensure_ascii=False)}"
    if not (number := re.search(r"\d{4}", conversation.question)):
        return 'I am only a script. Try "Where is order 1041?" or "Cancel order 1042".'
    if "order_status" in conversation.tools:
        return Call("order_status", {"order_id": number[0]})
    cancels = "cancel" in conversation.question.lower()
    return Call("solicitar_cancelamento" if cancels else "consultar_status_pedido", {"pedido_id": number[0]})


@contextlib.contextmanager
def gateway(config):
    """Serves from a thread, and yields its URL."""
    loop, server = asyncio.new_event_loop(), serving(config)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    url = asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result()
    try:
        yield url
    finally:
        asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()


if len(sys.argv) != 2 or not (example := Path(sys.argv[1]).resolve()).is_file():
    sys.exit("Name an example, such as:  python examples/offline.py examples/toolbox_loop.py")

# Your own settings and keys must not lead this run to a real provider or database.
for name in [name for name in os.environ if name.startswith("GUARITA_") or name.endswith("_API_KEY")]:
    del os.environ[name]

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), FakeProvider(pretend) as fake:
    Path("guarita.toml").write_text(fake.config(), encoding="utf-8")
    os.environ.update(fake.environment())
    config = load_config("guarita.toml")
    with Database(config.database) as database:
        database.migrate()
        os.environ["GUARITA_API_KEY"] = create_key(database, "examples")
    with gateway(config) as os.environ["GUARITA_URL"]:
        runpy.run_path(str(example), run_name="__main__")
