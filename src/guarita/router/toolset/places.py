"""What a schema says of each place in a value, without deciding which branch of a union the value takes."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from guarita.router.toolset.exact import BadJson, kind_of
from guarita.router.toolset.keywords import COMBINATORS, IN_PLACE, REFERENCES, Node, subschemas, types_of
from guarita.router.toolset.schema import Schema

ANY = frozenset({"object", "array", "string", "number", "boolean", "null"})
_NARROWING = frozenset({"const", "enum", *COMBINATORS, *REFERENCES})
_MAX_WORK = 1_000_000  # About 0.1 s. Ordinary arguments, of any size, visit few places and take next to none of it.


class Places:
    """Walks a schema, and remembers the places that it has been to."""

    def __init__(self, schema: Schema) -> None:
        self.targets = schema.targets
        self._places: dict[tuple[int, ...], Place] = {}
        self._kinds: dict[int, frozenset[str]] = {}
        self._work, self._limit = 0, _MAX_WORK
        self._top = [schema.root]
        self.root = self.place(self._top)

    def again(self) -> "Place":
        """The root, for another walk. What is remembered stays small."""
        if self._work > 1000:
            self._places, self._work = {}, 0
            self.root = self.place(self._top)
        self._limit = self._work + _MAX_WORK
        return self.root

    def place(self, declared: list[Any]) -> "Place":
        key = tuple(map(id, declared))
        self.spend(len(declared) + 10)
        if (place := self._places.get(key)) is None:
            place = self._places[key] = Place(self, declared)
            self.spend(20 * len(place.nodes) + 3 * sum(map(len, place.properties.values())))
        return place

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > self._limit:
            raise BadJson("it is too large to follow through a schema of so many branches")

    def kinds(self, node: Any) -> frozenset[str]:
        """The JSON types that `node` may admit. One that is missing is certainly forbidden."""
        if type(node) is not dict:
            return ANY if node else frozenset()
        if id(node) in self._kinds:
            return self._kinds[id(node)]
        kinds = _kinds_named(*types_of(node))
        if _NARROWING.isdisjoint(node):
            return kinds
        if "const" in node:
            kinds &= {kind_of(node["const"])}
        if "enum" in node:
            kinds &= set(map(kind_of, node["enum"]))
        for part in [*node.get("allOf", ()), self.targets.get(id(node), True)]:
            kinds &= self.kinds(part)
        for union in ("anyOf", "oneOf"):
            if union in node:
                kinds &= self.any_of(node[union])
        self._kinds[id(node)] = kinds
        return kinds

    def any_of(self, nodes: Iterable[Any]) -> frozenset[str]:
        return frozenset().union(*map(self.kinds, nodes))


@lru_cache(maxsize=256)
def _kinds_named(*types: str) -> frozenset[str]:
    return frozenset("number" if name == "integer" else name for name in types) or ANY


class Place:
    def __init__(self, places: Places, declared: list[Any]) -> None:
        self._places = places
        self.kinds = places.any_of(declared) if declared else ANY
        self.nodes: list[Node] = []  # Every schema that may apply here.
        self.properties: dict[str, list[Any]] = {}
        self._others: list[Any] = []  # For members that no schema names.
        self._maps: list[Any] = []  # Those of them from schemas that name none, which so apply to every member.
        self._prefix: dict[int, list[Any]] = {}
        self._rest: list[Any] = []
        self._below: dict[str | int | None, Place] = {}  # None is any other member, and -1 any other item.
        seen = set()
        queue = list(declared)
        for node in queue:
            if type(node) is dict and id(node) not in seen:
                seen.add(id(node))
                self._add(node)
                queue += [places.targets.get(id(node)), *subschemas(node, IN_PLACE)]

    def member(self, key: str) -> "Place":
        named = key if key in self.properties else None
        if named not in self._below:
            declared = self._others if named is None else self.properties[key] + self._maps
            self._below[named] = self._places.place(declared)
        return self._below[named]

    def item(self, index: int) -> "Place":
        index = index if index in self._prefix else -1
        if index not in self._below:
            self._below[index] = self._places.place(self._prefix.get(index, self._rest))
        return self._below[index]

    def _add(self, node: Node) -> None:
        self.nodes.append(node)
        for name, member in node.get("properties", {}).items():
            self.properties.setdefault(name, []).append(member)
        others = list(node.get("patternProperties", {}).values())
        if "additionalProperties" in node:
            others.append(node["additionalProperties"])
        self._others += others
        if "properties" not in node:
            self._maps += others
        prefix, rest = node.get("prefixItems", ()), node.get("items")
        for index, item in enumerate(prefix):
            self._prefix.setdefault(index, []).append(item)
        if rest is not None:
            self._rest.append(rest)
