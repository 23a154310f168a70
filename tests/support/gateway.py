"""A real gateway in front of the fake provider, and a stock OpenAI client that talks to it.

@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with running(tmp_path_factory.mktemp("gateway")) as gateway:
        yield gateway
"""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path

import openai
from anyio.from_thread import start_blocking_portal
from openai.lib.streaming.chat import ChatCompletionStreamState

from guarita.accounts import create_key
from guarita.config import Config, load_config
from guarita.server import serving
from guarita.store.database import Database
from guarita.testing import FakeProvider

# One model of each provider. All reason when asked to.
SIX = {
    "openai": "openai/gpt-5.5",
    "anthropic": "anthropic/claude-sonnet-4.5",
    "google": "google/gemini-3-flash-preview",
    "mistral": "mistralai/mistral-small-latest",
    "deepseek": "deepseek/deepseek-flash",
    "qwen": "qwen/qwen3.7-plus",
}


def function(name, description="", strict=None, **properties):
    """A tool whose parameters are all required."""
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    fields = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": fields | ({} if strict is None else {"strict": strict})}


def user(content):
    return {"role": "user", "content": content}


def calls(reply):
    """The names and decoded arguments of a reply's calls."""
    made = reply.choices[0].message.tool_calls or ()
    return [(call.function.name, json.loads(call.function.arguments)) for call in made]


def echo(reply, *, bare=False):
    """What a client appends after a reply: the assistant's message, then a result for each call.

    A `bare` client keeps only each call's id, name and arguments.
    """
    message = reply.choices[0].message
    made = message.tool_calls or ()
    said = message.model_dump(exclude_none=True)
    if bare:
        said = {"role": "assistant", "content": message.content}
        kept = {"id": True, "type": True, "function": {"name", "arguments"}}
        said |= {"tool_calls": [call.model_dump(include=kept) for call in made]} if made else {}
    return [said, *({"role": "tool", "tool_call_id": call.id, "content": f"{call.function.name} ok"} for call in made)]


@dataclass
class Gateway:
    url: str  # With `/v1`.
    key: str
    fake: FakeProvider
    config: Config
    client: openai.OpenAI

    def ask(self, model, messages, *, stream=False, **options):
        """One completion. A stream is joined by the SDK's own accumulator. `options` go into the body as they are."""
        reply = self.client.chat.completions.create(model=model, messages=messages, stream=stream, extra_body=options)
        if not stream:
            return reply
        state = ChatCompletionStreamState()
        for chunk in reply:
            state.handle_chunk(chunk)
        return state.current_completion_snapshot

    def loop(self, model, messages, *, bare=False, **options):
        """The four-step tool loop. It appends to `messages` and returns each reply."""
        replies = []
        while not replies or replies[-1].choices[0].finish_reason == "tool_calls":
            assert len(replies) < 10, "The loop does not end."
            replies.append(self.ask(model, messages, **options))
            messages += echo(replies[-1], bare=bare)
        return replies


@contextlib.contextmanager
def running(folder: Path, extra="", env=None):
    """Serves from a thread. `extra` is more of `guarita.toml`, in which FAKE stands for the fake's own URL."""
    with FakeProvider() as fake, start_blocking_portal() as portal:
        path = folder / "guarita.toml"
        path.write_text(fake.config() + extra.replace("FAKE", fake.url), encoding="utf-8")
        config = load_config(path, env=fake.environment() | (env or {}))
        with Database(config.database) as database:
            database.migrate()
            key = create_key(database, "tests")
        with (
            portal.wrap_async_context_manager(serving(config)) as url,
            openai.OpenAI(base_url=url, api_key=key, max_retries=0, timeout=30) as client,
        ):
            yield Gateway(url, key, fake, config, client)
