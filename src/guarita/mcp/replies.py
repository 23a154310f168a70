"""From an MCP result to a tool's return value."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from guarita.tools.context import Refusal

if TYPE_CHECKING:
    from mcp.types import CallToolResult, ContentBlock

Refuses = Callable[[str], Refusal | None]


class McpToolError(Exception):
    """A result marked `isError`. Servers mark a crash after the effect just as they mark a refusal before it."""

    def __init__(self, tool: str, text: str) -> None:
        super().__init__(f"`{tool}` answered with an error: {text[:2_000]!r}")
        self.text = text


def value_of(tool: str, result: "CallToolResult", refusal: Refuses | None) -> Any:
    if result.is_error:
        text = _text(result)
        if refusal is not None and isinstance(refused := refusal(text), Refusal):
            raise refused
        raise McpToolError(tool, text)
    if result.structured_content is not None:
        return result.structured_content
    text = _text(result)
    if text.startswith(("{", "[")):  # Many servers have only text to put their JSON in.
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(text)
    return text


def _text(result: "CallToolResult") -> str:
    return "\n".join(map(_block, result.content))


def _block(block: "ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"[link: {block.uri}]"
    if block.type == "resource":
        return getattr(block.resource, "text", "[binary resource left out]")
    return f"[{block.type} left out]"
