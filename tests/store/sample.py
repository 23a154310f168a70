"""Writes this release's sample of a gateway's database: `python -m tests.store.sample NAME`.

`released/NAME.sql` is the dump, and `released/NAME.json` what the gateway said of it. Both are synthetic, and their
tokens open nothing else. Never rewrite the sample of a release.
"""

import contextlib
import dataclasses
import json
import sqlite3
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest import mock

from guarita.accounts import create_key, replace_admin_token
from guarita.accounts.rollups import roll_up
from guarita.store.database import Database
from guarita.store.tables import reasoning_states
from guarita.testing import Call, Turn, faults
from tests.support.gateway import echo, function, running, user

RELEASED = Path(__file__).with_name("released")
OPTIONS = {"tools": [function("order.status", order={"type": "string"})], "reasoning_effort": "high"}
# One for each format of reasoning state. They are declared, so that they outlive the catalog's.
MODELS = {
    "openai": "gpt-5.5",
    "anthropic": "claude-sonnet-5-5",
    "google": "gemini-3-flash-preview",
    "mistral": "mistral-small-latest",
    "deepseek": "deepseek-flash",
    "qwen": "qwen3.7-plus",
}
ENDPOINT = """
[[models."sample/{0}".endpoints]]
provider = "{0}"
model = "{1}"
supported_parameters = ["tools", "max_tokens", "reasoning", "reasoning_effort"]
price = {{ input = 3, output = 15 }}
"""
CONFIG = "".join(ENDPOINT.format(*pair) for pair in MODELS.items())
FAR_FUTURE = 2**34
STATE_FIELDS = {"encrypted_content", "signature", "thoughtSignature", "thinking", "reasoning_content"}


@contextlib.contextmanager
def serving(folder):
    """A gateway on the folder's database, before a fake that still honours the signatures in a sample."""
    with mock.patch("guarita.testing.provider.secrets") as secrets:
        secrets.token_hex.return_value = "sample"
        with running(folder, CONFIG) as gateway:
            yield gateway


def using(gateway, token):
    return dataclasses.replace(gateway, key=token, client=gateway.client.with_options(api_key=token))


def get(gateway, path):
    return gateway.client.get(path, cast_to=object)["data"]


def state_sent(gateway):
    """The reasoning state in the history of the latest request upstream."""

    def within(value):
        for name, held in value.items() if isinstance(value, dict) else enumerate(value):
            if name in STATE_FIELDS:
                yield held
            elif isinstance(held, dict | list):
                yield from within(held)

    body = gateway.fake.requests[-1].body
    return list(within(body.get("messages") or body.get("input") or body["contents"]))


def converse(gateway, model):
    """A call that takes two attempts and has a parameter dropped, then the answer."""

    def call_the_tool(conversation):
        return Turn("Let me look.", [Call(conversation.tools[0], {"order": "7"})], reasoning="It needs a look-up.")

    steps = iter([lambda _: faults.http_error(503, retry_after=0.01), call_the_tool, lambda _: "It has shipped."])
    gateway.fake.play(lambda conversation: next(steps)(conversation))
    messages = [user("Where is order 7?")]
    first = gateway.ask(model, messages, top_a=0.5, **OPTIONS)
    messages += echo(first, bare=True)
    second = gateway.ask(model, messages, stream=True, **OPTIONS)
    return {"messages": messages, "state": state_sent(gateway)}, [first.id, second.id]


def write(name, folder):
    with serving(folder) as gateway, Database(gateway.config.database) as db:
        token, admin = create_key(db, "sample", budget=Decimal(50), rate_limit=600), replace_admin_token(db)
        gateway = using(gateway, token)
        conversations, generations = {}, {}
        for model in (f"sample/{provider}" for provider in MODELS):
            conversations[model], ids = converse(gateway, model)
            generations |= {id: get(gateway, f"/generation?id={id}") for id in ids}
        # Less the spending of this day, week and month, which depends on when it is read.
        key = {field: value for field, value in get(gateway, "/key").items() if not field.startswith("usage_")}
        with db.transaction() as conn:
            roll_up(conn)
            conn.execute(reasoning_states.update().values(expires=FAR_FUTURE))
    with contextlib.closing(sqlite3.connect(folder / "guarita.db")) as connection:
        dump = ["-- Synthetic. Written by tests/store/sample.py.", *connection.iterdump(), ""]
    said = {"synthetic": True, "token": token, "admin_token": admin, "key": key}
    said |= {"conversations": conversations, "generations": generations}
    (RELEASED / f"{name}.sql").write_text("\n".join(dump), encoding="utf-8")
    (RELEASED / f"{name}.json").write_text(json.dumps(said, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(sys.argv[1], Path(scratch))
