"""Finding the tools in a document: an OpenAI `tools` list, a whole request, or an MCP `tools/list` reply."""

import json
from typing import Any

from msgspec import Raw

from guarita.router.toolset import exact
from guarita.wire.errors import invalid

_EXPECTED = "Give an OpenAI `tools` list, a request that has one, or an MCP `tools/list` reply."


def tools_in(text: str) -> list[Raw]:
    """Each tool, as a request would carry it. Raises `GatewayError`."""
    try:
        document = exact.read_spelled(text, lenient=True)
        for key in ("result", "tools"):
            if type(document) is dict and key in document:
                document = document[key]
        if type(document) is dict and ("function" in document or "inputSchema" in document):
            document = [document]
        if type(document) is not list or not document:
            raise invalid(f"There are no tools in it. {_EXPECTED}")
        return [Raw(exact.write(_from_mcp(tool)).encode()) for tool in document]
    except exact.BadJson as error:
        raise invalid(f"It is not valid JSON: {error}.") from None


def name_in(tool: Raw) -> str | None:
    """The name of a tool that may be malformed."""
    try:
        name = json.loads(bytes(tool))["function"]["name"]
    except (LookupError, TypeError, ValueError):
        return None
    return name[:256] if type(name) is str else None


def _from_mcp(tool: Any) -> Any:
    if type(tool) is not dict or "inputSchema" not in tool:
        return tool
    function = {key: tool[key] for key in ("name", "description") if key in tool}
    return {"type": "function", "function": function | {"parameters": tool["inputSchema"]}}
