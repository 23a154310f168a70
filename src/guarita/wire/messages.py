"""The messages of a conversation. Unknown fields are ignored, because clients echo whatever their SDK added."""

from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    _TextOrNull = str
else:
    _TextOrNull = str | None  # Null is read as empty: one such past call must not lock a conversation.


class CacheControl(Struct, frozen=True, gc=False, omit_defaults=True):
    type: Literal["ephemeral"]
    ttl: Literal["5m", "1h"] | None = None


class ImageUrl(Struct, gc=False, omit_defaults=True):
    url: str
    detail: str | None = None


class TextPart(Struct, tag="text", gc=False, omit_defaults=True):
    text: str
    cache_control: CacheControl | None = None


class ImagePart(Struct, tag="image_url", gc=False, omit_defaults=True):
    image_url: ImageUrl
    cache_control: CacheControl | None = None


class RefusalPart(Struct, tag="refusal", gc=False):
    refusal: str


Part = TextPart | ImagePart | RefusalPart


class FunctionCall(Struct, gc=False):
    name: str
    arguments: _TextOrNull = ""

    def __post_init__(self) -> None:
        self.arguments = self.arguments or ""


class ToolCall(Struct, tag="function", gc=False):
    id: str
    function: FunctionCall


class ReasoningDetail(Struct, gc=False, omit_defaults=True):
    """A piece of a model's reasoning state, which its provider wants back unchanged on the next turn."""

    type: str  # reasoning.text, reasoning.summary or reasoning.encrypted
    format: str | None = None
    id: str | None = None
    index: int | None = None
    text: str | None = None
    signature: str | None = None
    summary: str | None = None
    data: str | None = None
    # The last two are Guarita's own, so a client may drop them.
    position: int | None = None  # Where it stood in its turn, as the dialect that wrote it counts.
    origin: str | None = None  # The endpoint that issued it; no other is shown it.


class Message(Struct, gc=False, omit_defaults=True):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[Part] | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[ReasoningDetail] | None = None
    cache_control: CacheControl | None = None

    @property
    def text(self) -> str:
        """The content without its images."""
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if isinstance(part, TextPart))
        return self.content or ""
