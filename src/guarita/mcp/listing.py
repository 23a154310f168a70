"""What a server says about its tools. It is untrusted, and it is sent to a model with every request."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import msgspec

from guarita.router.toolset import exact
from guarita.router.toolset.references import BadSchema
from guarita.router.toolset.schema import Schema
from guarita.tools.context import DefinitionError
from guarita.wire.errors import SetupError

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

MAX_TOOLS = 10_000
MAX_PAGES = 1_000
MAX_DESCRIPTION = 10_000

# Controls, zero-width and direction marks, and Unicode tags: a model reads them, and whoever reviews the tool doesn't.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e01ef]"
)


async def list_tools(client: "Client") -> "dict[str, list[Tool]]":
    """Every definition under each name, so that a fault in one tool matters only if the application names it."""
    listed: dict[str, list[Tool]] = {}
    cursors: set[str] = set()
    cursor, count = None, 0
    while True:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            listed.setdefault(tool.name, []).append(tool)
        count += len(page.tools)
        if not (cursor := page.next_cursor):
            return listed
        if cursor in cursors or len(cursors) >= MAX_PAGES or count > MAX_TOOLS:
            raise SetupError(f"its list of tools repeats a page, or is past {MAX_PAGES:,} pages or {MAX_TOOLS:,} tools")
        cursors.add(cursor)


def description_of(tool: "Tool") -> str:
    if len(tool.description or "") > MAX_DESCRIPTION:
        raise DefinitionError(
            f"The server's description of `{tool.name}` is longer than {MAX_DESCRIPTION:,} characters. "
            "Write your own with `description=`."
        )
    return _INVISIBLE.sub("", tool.description or "")


def parameters_of(tool: "Tool", supplied: Collection[str]) -> dict[str, Any]:
    """The schema that the model is shown and held to."""
    try:
        schema = Schema(msgspec.json.encode(tool.input_schema))
        _ = schema.validator
    except (BadSchema, RecursionError) as error:
        problem = error if isinstance(error, BadSchema) else "is nested too deep"
        raise DefinitionError(
            f"The server's schema of `{tool.name}` {problem}. Write your own with `parameters=`."
        ) from None
    for node in schema.nodes:
        node.pop("title", None)
        node.pop("$comment", None)
        if isinstance(node.get("description"), str):
            node["description"] = _INVISIBLE.sub("", node["description"])
    root: dict[str, Any] = msgspec.json.decode(exact.encode(schema.root))

    properties = root.setdefault("properties", {})
    for name in supplied:
        if name not in properties:
            known = ", ".join(map(repr, properties)) or "none"
            raise DefinitionError(f"`supply` of `{tool.name}` names `{name}`. Its parameters are: {known}.")
    root["properties"] = {name: each for name, each in properties.items() if name not in supplied}
    root["required"] = [name for name in root.get("required", ()) if name not in supplied]
    if root.get("additionalProperties") in (True, {}):
        del root["additionalProperties"]  # `authorize` cannot judge an argument that nobody declared.
    return root
