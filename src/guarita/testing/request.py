"""A request as a provider receives it, and the signatures that a provider puts on reasoning."""

import base64
import hashlib
import json
import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from guarita.testing.script import Conversation

Json = dict[str, Any]
Dialect = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]

_NONCE = 12  # Bytes. A multiple of three, so it is a whole number of base64 characters.


@dataclass
class Received:
    provider: str  # `openai`, `anthropic`, `google`, `mistral`, `deepseek`, `qwen`, or any name of your own.
    dialect: Dialect
    model: str
    body: Json
    stream: bool = False
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # Names in lower case.
    path: str = ""
    raw: bytes = field(default=b"", repr=False)
    issuer: str | None = field(default=None, repr=False)  # Signs reasoning. With None, any signature passes.

    # What came of it.
    thinking: bool = False
    conversation: Conversation = field(default_factory=lambda: Conversation([]), repr=False)
    status: int = 0
    refusal: str | None = None  # Why the real provider would have refused it.
    hung_up: bool = False  # The client left before the reply ended.
    done: threading.Event = field(default_factory=threading.Event, repr=False, compare=False)

    def sign(self, *signed: object, nonce: bytes | None = None) -> str:
        nonce = nonce or secrets.token_bytes(_NONCE)
        digest = hashlib.sha256(nonce + json.dumps([self.issuer, signed], sort_keys=True).encode()).digest()
        return base64.b64encode(nonce + digest).decode()

    def issued(self, signature: str, *signed: object) -> bool:
        if self.issuer is None:
            return bool(signature)
        try:
            nonce = base64.b64decode(signature)[:_NONCE]
        except ValueError:
            return False
        return signature == self.sign(*signed, nonce=nonce)


def parse_json(text: str | bytes) -> Any:
    """Like `json.loads`, less the `NaN` and `Infinity` that no provider reads."""

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def is_json_object(text: str) -> bool:
    try:
        return isinstance(parse_json(text), dict)
    except ValueError:
        return False
