"""A loopback HTTP server that stands in for every provider at once."""

import asyncio
import math
import re
import secrets
import ssl
import threading
from types import ModuleType
from typing import Self

import msgspec
from aiohttp import web

from guarita.testing.refusals import Refusal, check
from guarita.testing.replies import anthropic, chat, gemini, responses
from guarita.testing.replies.base import Answer
from guarita.testing.request import Dialect, Received, parse_json
from guarita.testing.script import Fault, Player, Script, ScriptEnded, Turn, as_turn, each_question

KEY_VARIABLES = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "google": "GEMINI_API_KEY",
    "mistral": "MISTRAL_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "qwen": "DASHSCOPE_API_KEY",
}
_PATHS: dict[Dialect, str] = {
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
    "gemini": "/models/(?P<model>[^/:]+):(?P<method>generateContent|streamGenerateContent)",
}
_WRITERS: dict[Dialect, ModuleType] = {
    "openai-chat": chat,
    "openai-responses": responses,
    "anthropic": anthropic,
    "gemini": gemini,
}
_HELLO = each_question("Hello.")


class FakeProvider:
    """Plays a script in each provider's wire form, and refuses what the real one refuses.

    It serves from a thread of its own, so `with FakeProvider(script) as fake:` suits sync and async code alike.
    A refused request does not use up a step of the script.
    """

    def __init__(self, script: Script = _HELLO, *, tls: ssl.SSLContext | None = None, keep: int = 10_000) -> None:
        self.requests: list[Received] = []  # The latest `keep` of them.
        self.url = ""
        self._player = Player(script)
        self._tls = tls
        self._keep = keep
        self._secret = secrets.token_hex(12)

    def play(self, script: Script) -> None:
        """Starts over with another script, and forgets the requests so far."""
        self._player = Player(script)
        self.requests = []

    @property
    def refusals(self) -> list[str]:
        return [request.refusal for request in self.requests if request.refusal]

    def base_url(self, provider: str = "compatible") -> str:
        """Any name but the six providers' is a host of your own, which speaks every dialect and needs no key."""
        return f"{self.url}/{provider}/{'v1beta' if provider == 'google' else 'v1'}"

    def api_key(self, provider: str) -> str:
        return f"fake-{provider}-{self._secret}"

    def config(self) -> str:
        """The tables of a `guarita.toml` that send the six providers' traffic here. They need `environment`."""
        return "".join(f'[providers.{name}]\nbase_url = "{self.base_url(name)}"\n\n' for name in KEY_VARIABLES)

    def environment(self) -> dict[str, str]:
        return {variable: self.api_key(name) for name, variable in KEY_VARIABLES.items()}

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="fake-provider", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *exception: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()

    async def _start(self) -> None:
        app = web.Application(client_max_size=256 * 2**20)
        app.router.add_post("/{provider}/{version:v1|v1beta}{path:/.+}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls, backlog=2048).start()
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        request = await self._receive(http)
        self.requests.append(request)
        del self.requests[: max(0, len(self.requests) - self._keep)]
        try:
            try:
                self._authenticate(request)
                check(request)
            except Refusal as refusal:
                request.refusal = f"{refusal.message} ({refusal.param})" if refusal.status == 422 else refusal.message
                return _error(request, refusal)
            request.conversation = _WRITERS[request.dialect].read(request)
            try:
                step = self._player.next(request.conversation)
                fault = step if isinstance(step, Fault) else Fault("slow", as_turn(step))
            except ScriptEnded as ended:
                return _error(request, Refusal(str(ended)))  # A 400, so that nobody retries it.
            except Exception as error:
                return _error(request, Refusal(f"The script raised {error!r}.", 500))
            return await _reply(http, request, fault)
        except (asyncio.CancelledError, ConnectionError):
            request.hung_up = True
            raise asyncio.CancelledError from None
        finally:
            request.done.set()

    async def _receive(self, http: web.Request) -> Received:
        provider, raw = http.match_info["provider"], await http.read()
        routes = ((dialect, re.fullmatch(path, http.match_info["path"])) for dialect, path in _PATHS.items())
        dialect, found = next((route for route in routes if route[1]), ("openai-chat", None))
        if found is None:
            raise web.HTTPNotFound
        try:
            body = parse_json(raw)
            model, stream = str(body.get("model", "")), body.get("stream") is True
        except (ValueError, AttributeError):
            body, model, stream = {}, "", False  # Refused for what it lacks.
        if dialect == "gemini":
            model, stream = found["model"], found["method"] != "generateContent" and http.query.get("alt") == "sse"
        headers = {name.lower(): value for name, value in http.headers.items()}
        return Received(provider, dialect, model, body, stream, headers, http.path_qs, raw, self.api_key(provider))

    def _authenticate(self, request: Received) -> None:
        if request.provider not in KEY_VARIABLES:
            return
        headers = request.headers
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        usual = {"gemini": headers.get("x-goog-api-key"), "anthropic": headers.get("x-api-key", bearer)}
        if (given := usual.get(request.dialect, bearer)) == self.api_key(request.provider):
            return
        if request.dialect == "gemini":
            raise Refusal("API key not valid. Please pass a valid API key.", 400, "api_key_invalid")
        raise Refusal(f"Incorrect API key provided: {given}.", 401)


def _error(request: Received, refusal: Refusal, retry_after: float | None = None) -> web.Response:
    request.status = refusal.status
    headers = {}
    if retry_after is not None and request.dialect != "gemini":
        headers["retry-after"] = str(math.ceil(retry_after))
        if retry_after % 1:
            headers["retry-after-ms"] = str(round(retry_after * 1000))
    body = _WRITERS[request.dialect].error(request, refusal, retry_after)
    return web.json_response(body, status=refusal.status, headers=headers)


async def _reply(http: web.Request, request: Received, fault: Fault) -> web.StreamResponse:
    """A reply with nothing wrong is a slow one that takes no time."""
    if fault.kind == "http_error":
        return _error(request, Refusal(fault.message, fault.status, fault.code), fault.retry_after)
    response = web.StreamResponse(
        headers={"content-type": "text/event-stream" if request.stream else "application/json"}
    )
    pieces = _pieces(request, fault)
    await asyncio.sleep(fault.wait)
    if fault.turn or not (fault.kind == "drop" or (fault.kind == "stall" and not request.stream)):
        request.status = 200
        await response.prepare(http)
        for index, piece in enumerate(pieces):
            await asyncio.sleep(fault.pace if index else 0)
            await response.write(piece)
    if fault.kind == "stall":
        await asyncio.Event().wait()
    if fault.kind == "drop" and http.transport is not None:
        http.transport.close()
    return response


def _pieces(request: Received, fault: Fault) -> list[bytes]:
    writer = _WRITERS[request.dialect]
    answer = Answer.to(request, fault.turn or Turn(), failed=fault.kind == "failure")
    error = Refusal(fault.message, fault.status)
    # These two have no word for a failure.
    wordless = request.dialect == "openai-chat" and request.provider in ("openai", "qwen")
    kind = "error_event" if fault.kind == "failure" and wordless else fault.kind
    if request.stream:
        opening, content, closing = writer.stream(request, answer)
        endings = {
            "slow": closing,
            "failure": closing,
            "error_event": [writer.error_frame(request, error)],
            "bad_json": [b'data: {"unfinished": \n\n', *closing],
        }
        return [*opening, *content, *endings.get(kind, [])]
    body = msgspec.json.encode(writer.error(request, error) if kind == "error_event" else writer.plain(request, answer))
    if kind == "bad_json":
        return [b"<html><body>Bad gateway</body></html>"]
    return [body[: len(body) // 2] if kind in ("cut", "drop", "stall") else body]
