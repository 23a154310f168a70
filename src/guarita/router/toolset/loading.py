"""Reading a request's `tools`. Clients send the same list on every turn, so the work is done once."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Raw, Struct

from guarita.catalog.models import Endpoint
from guarita.catalog.rules import DialectName, Rules
from guarita.router.cache import SizedCache
from guarita.router.toolset.definitions import Definition
from guarita.router.toolset.fitted import FittedTools
from guarita.router.toolset.patterns import MAX_COST
from guarita.router.toolset.references import BadSchema
from guarita.wire.errors import GatewayError, invalid
from guarita.wire.parsing import count_values
from guarita.wire.tools import Tool

MAX_TOOLS = 1024
MAX_BYTES = 4 << 20
MAX_NAME_LENGTH = 256
MAX_NODES = 20_000
MAX_VALUES = 200_000
_MAX_FITS = 8

_list = msgspec.json.Decoder(list[Raw] | None)
_tool = msgspec.json.Decoder(Tool)
_toolsets: "SizedCache[bytes, Toolset]" = SizedCache(96 << 20)
_definitions: SizedCache[bytes, Definition] = SizedCache(16 << 20)


class Toolset:
    def __init__(self, definitions: Sequence[Definition]) -> None:
        self.definitions = tuple(definitions)
        self.names = tuple(definition.name for definition in definitions)
        self.strict = frozenset(definition.name for definition in definitions if definition.strict)
        self.cache_marks = [each.cache_control for each in definitions if each.cache_control]
        self._fits: dict[tuple[DialectName, Rules], FittedTools] = {}
        self._subset: tuple[frozenset[str], Toolset] | None = None

    def __bool__(self) -> bool:
        return bool(self.names)

    def subset(self, names: Iterable[str]) -> "Toolset":
        """Those of the tools that are named, in their own order."""
        wanted, last = frozenset(names), self._subset
        if last is None or last[0] != wanted:
            sources = b",".join(each.source for each in self.definitions if each.name in wanted)
            last = self._subset = (wanted, load_tools(Raw(b"[%b]" % sources)))
        return last[1]

    def fit(self, endpoint: Endpoint) -> FittedTools:
        key = (endpoint.dialect, endpoint.rules)
        if (fitted := self._fits.get(key)) is None:
            if len(self._fits) >= _MAX_FITS:
                self._fits = {}
            fitted = self._fits[key] = FittedTools(self.definitions, *key)
        return fitted


_EMPTY = Toolset(())


def load_tools(raw: Raw) -> Toolset:
    if not raw:
        return _EMPTY
    if len(raw) > MAX_BYTES:
        raise invalid(f"`tools` is larger than {MAX_BYTES >> 20} MiB. Send only the tools that are needed.", "tools")
    text = bytes(raw)  # A copy: `raw` would keep the whole request body alive.
    if (toolset := _toolsets.get(text)) is not None:
        return toolset
    if count_values(text) > MAX_VALUES:
        raise invalid(f"`tools` has more than {MAX_VALUES:,} JSON values. Shorten its longest lists.", "tools")
    toolset = Toolset(_read_all(text))
    if len(set(toolset.names)) < len(toolset.names):
        name = Counter(toolset.names).most_common(1)[0][0]
        second = toolset.names.index(name, toolset.names.index(name) + 1)
        raise invalid(f"Two tools are named `{name}`. Give each its own name.", f"tools[{second}].function.name")
    return _toolsets.put(text, toolset, 1000 + 4 * len(text) + sum(each.size for each in toolset.definitions))


def _read_all(text: bytes) -> list[Definition]:
    try:
        sources = _list.decode(text) or []
    except (msgspec.DecodeError, RecursionError):
        raise invalid('`tools` must be a list of {"type": "function", "function": {...}}.', "tools") from None
    if len(sources) > MAX_TOOLS:
        raise invalid(f"There are {len(sources)} tools, and the limit is {MAX_TOOLS}.", "tools")
    definitions = []
    patterns: set[str] = set()
    nodes = cost = 0
    for index, source in enumerate(map(bytes, sources)):
        definition = _definitions.get(source) or _read(source, f"tools[{index}]")
        definitions.append(definition)
        nodes += len(definition.schema.nodes)
        if definition.schema.patterns:
            cost += sum(each.cost for each in definition.schema.patterns.values() if each.source not in patterns)
            patterns.update(definition.schema.patterns)
        if nodes > MAX_NODES or cost > MAX_COST:
            excess = f"more than {MAX_NODES:,} subschemas" if nodes > MAX_NODES else "too many patterns"
            raise invalid(f"With `{definition.name}`, the tools have {excess} in all.", f"tools[{index}]")
    return definitions


def _read(source: bytes, place: str) -> Definition:
    try:
        tool = _tool.decode(source)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise _wrong_shape(source, place, error) from None
    name = tool.function.name
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise invalid(f"A tool's name must have 1 to {MAX_NAME_LENGTH} characters.", f"{place}.function.name")
    try:
        definition = Definition(tool, source)
    except BadSchema as error:
        raise invalid(f"The schema of tool `{name}` {error}.", f"{place}.function.parameters") from None
    return _definitions.put(source, definition, definition.size)


class _Outline(Struct):
    type: Any = "function"
    name: Any = None
    function: Any = None


def _wrong_shape(source: bytes, place: str, error: Exception) -> GatewayError:
    try:
        outline = msgspec.json.decode(source, type=_Outline)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        outline = _Outline()
    if isinstance(outline.type, str) and outline.type != "function":
        return invalid(
            f"`{place}` has the type {outline.type[:100]!r}, and only function tools are served. Tools that a provider "
            "hosts and runs are another contract, with other fees.",
            f"{place}.type",
        )
    if outline.function is None and isinstance(outline.name, str):
        return invalid(
            f'Tool `{outline.name[:100]}` must be written as {{"type": "function", "function": {{"name": ..., '
            '"parameters": ...}}.',
            f"{place}.function",
        )
    problem, _, path = str(error).partition(" - at `$")
    place += path.rstrip("`")[:200]
    name = outline.function.get("name") if isinstance(outline.function, dict) else None
    return invalid(
        f"`{place}`" + (f" (tool `{name[:100]}`)" if type(name) is str else "") + f": {problem[:200]}.", place
    )
