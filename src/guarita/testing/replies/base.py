"""What the dialects' replies share."""

import secrets
import string
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from guarita.testing.request import Json, Received
from guarita.testing.script import Turn
from guarita.wire.messages import ImagePart, ImageUrl, Part, TextPart
from guarita.wire.tokens import Tokens


@dataclass(frozen=True)
class Answer:
    turn: Turn
    tokens: Tokens
    failed: bool = False

    @classmethod
    def to(cls, request: Received, turn: Turn, *, failed: bool = False) -> "Answer":
        """A model that is thinking always has thoughts, and one that is not has none."""
        known = request.provider in ("openai", "mistral", "deepseek", "qwen") or request.dialect != "openai-chat"
        if known and (turn.text or turn.calls):
            turn = replace(turn, reasoning=(turn.reasoning or "Let me work out what is needed.") * request.thinking)
        return cls(turn, turn.count(len(request.raw)), failed)


class Frames(NamedTuple):
    """A stream in three parts, so that a fault can come between them."""

    opening: list[bytes]
    content: list[bytes]
    closing: list[bytes]


def frame(data: Json, *, named: bool = False, newline: bytes = b"\n") -> bytes:
    name = b"event: " + data["type"].encode() + newline if named else b""
    return name + b"data: " + msgspec.json.encode(data) + newline * 2


def random_id(length: int) -> str:
    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(length))


def image(url: str) -> ImagePart:
    return ImagePart(ImageUrl(url))


def content(parts: list[Part]) -> str | list[Part] | None:
    """Text alone reads as a string, however it was sent."""
    texts = [part.text for part in parts if isinstance(part, TextPart)]
    return parts if len(texts) < len(parts) else "\n".join(texts) if texts else None
