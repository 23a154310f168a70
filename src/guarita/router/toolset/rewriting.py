"""Rewriting a schema as little as a provider needs. The original is never changed."""

import re
from typing import Any
from urllib.parse import unquote

from guarita.router.toolset import exact
from guarita.router.toolset.keywords import (
    APPLICATORS,
    BY_NAME,
    COMBINATORS,
    CONSTRAINTS,
    DEFINITIONS,
    IDENTIFIERS,
    IN_PLACE,
    REFERENCES,
    Node,
    subschemas,
    types_of,
)
from guarita.router.toolset.places import Places
from guarita.router.toolset.schema import Schema
from guarita.router.toolset.translation import WRAPPER, Nulls
from guarita.wire.changes import Change

NOT_AT_ROOT = frozenset({*COMBINATORS, "not", "enum", "const"})
_STRUCTURAL = APPLICATORS | DEFINITIONS | IDENTIFIERS | {*REFERENCES, "required", "dependentRequired"}
_PLAIN_REFERENCE = re.compile(r"#(/[\w$/~.-]+)?", re.ASCII)


class Rewriter:
    """What every provider needs: an object at the root, and Draft 2020-12. Subclasses add to `adapt`."""

    takes_root_unions = True  # Beside the root's own `type` and `properties`.

    def __init__(self, schema: Schema, name: str, aliases: dict[str, str], *, restorable: bool = True) -> None:
        self.schema = schema
        self.name = name
        self.aliases = aliases
        self.restorable = restorable  # Whether a reply can be translated back, as a tool's arguments can.
        self.places = Places(schema)
        self.changes: dict[Change, None] = {}  # In order, each once.
        self.wrapped = False
        self.nulled: dict[int, Nulls] = {}
        self._targets = set(map(id, schema.targets.values()))
        self._copied: set[int] = set()
        self._noted: set[str] = set()
        self._names: dict[int, str] = {}
        self._definitions: dict[str, Any] = {}

    @classmethod
    def may_change(cls, schema: Schema) -> bool:
        """A quick look that spares most schemas the rewrite."""
        root = schema.root
        return (
            root.get("type") != "object"
            or "properties" not in root
            or not schema.modern
            or id(root) in schema.targets
            or (bool(schema.targets) and not all(map(_refers_plainly, schema.nodes)))
            or not (cls.takes_root_unions or NOT_AT_ROOT.isdisjoint(root))
        )

    def rewrite(self) -> Node:
        if not self.schema.modern:
            self.note("an older draft's keywords written as Draft 2020-12")
        root = self._root()
        queue = list(self._definitions)
        for name in queue:  # It grows as definitions refer to others.
            self._definitions[name] = self.copy(self._definitions[name], f"{self.name}.$defs.{name}")
            if len(queue) < len(self._definitions):
                queue += list(self._definitions)[len(queue) :]
        if not DEFINITIONS.isdisjoint(self.schema.keywords):
            defined = (each for node in self.schema.nodes for each in subschemas(node, DEFINITIONS))
            if not self._copied.issuperset(map(id, defined)):
                self.note("unused definitions removed")
        if self._definitions:
            first = next(iter(self.schema.root), None) in DEFINITIONS
            root = {"$defs": self._definitions} | root if first else root | {"$defs": self._definitions}
        return root

    def node(self, original: Any, where: str) -> Any:
        if type(original) is dict and id(original) in self._targets:  # It moves to `$defs`, and is not written twice.
            return {"$ref": self._refer(original, where.replace(".", "/"))}
        return self.copy(original, where[:300])

    def copy(self, original: Any, where: str) -> Any:
        if type(original) is not dict:
            return original
        self._copied.add(id(original))
        node: Node = {}
        for keyword, held in original.items():
            if keyword not in _STRUCTURAL:
                node[keyword] = self._renamed(held) if self.aliases else held
            elif keyword in REFERENCES:
                node["$ref"] = self._refer(self.schema.targets[id(original)], held)
            elif keyword == "properties":
                node[keyword] = {self._alias(key): self.node(each, f"{where}.{key}") for key, each in held.items()}
            elif keyword in APPLICATORS:
                node[keyword] = self._below(keyword, held, where)
            elif keyword == "required":
                node[keyword] = [self._alias(name) for name in held]
            elif keyword == "dependentRequired":
                node[keyword] = {self._alias(key): list(map(self._alias, names)) for key, names in held.items()}
        self.adapt(node, original, where)
        return node

    def adapt(self, node: Node, original: Node, where: str) -> None:
        """Edit `node`, a copy of `original` whose subschemas are done."""

    def note(self, detail: str) -> None:
        if detail not in self._noted:
            self._noted.add(detail)
            self.changes[Change("rewritten_schema", self.name, detail)] = None

    def describe(self, node: Node, keyword: str, where: str) -> None:
        """Move a keyword into the description, where the model can still read it."""
        told = f"({keyword}: {exact.write(node.pop(keyword))})"
        node["description"] = f"{node['description']} {told}" if node.get("description") else told
        if keyword in CONSTRAINTS:
            self.changes[Change("lost_constraint", where, f"`{keyword}` moved into the description")] = None
        else:
            self.note(f"`{keyword}` moved into descriptions")

    def isolate_reference(self, node: Node) -> None:
        if "$ref" in node and len(node) > 1 and "anyOf" not in node:
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
            self.note("`$ref` set apart from the keywords beside it")

    def _root(self) -> Node:
        body = self.schema.root
        told = {key: body[key] for key in ("description",) if key in body}
        while type(inner := self._stands_for(body)) is dict:
            body = inner
            self.note("the root's reference written out")
        kinds = self.places.kinds(body)
        place = self.places.place([body])
        own = body.get("properties", {})
        is_object = "object" in kinds and (kinds <= {"object", "null"} or not types_of(body))
        is_whole = id(body) not in self.schema.targets and all(name in own for name in place.properties)
        is_union = not own and not NOT_AT_ROOT.isdisjoint(body)
        if not is_object or not is_whole or is_union:
            if not self.restorable:
                return dict(self.copy(body, self.name))
            self.wrapped = True
            self.note(f"wrapped in an object, as its `{WRAPPER}`: the root must be one plain object")
            wrapper = {"type": "object", "properties": {WRAPPER: body}, "required": [WRAPPER]}
            root = wrapper | {"properties": {WRAPPER: self.copy(body, self.name)}}
            self.adapt(root, wrapper, self.name)
            return root
        root = self.copy(body, self.name) | told
        if root.get("type") != "object" or "properties" not in root:
            root |= {"type": "object", "properties": root.get("properties", {})}
            self.note("the root declared as an object with properties")
        if not self.takes_root_unions:
            for keyword in [keyword for keyword in root if keyword in NOT_AT_ROOT]:
                self.describe(root, keyword, self.name)
        return dict(root)

    def _stands_for(self, node: Node) -> Any:
        """The one schema that `node` only points to, if so."""
        said = (node.keys() & CONSTRAINTS) - ({"type"} if node.get("type") == "object" else set())
        if said == {"allOf"} and len(node["allOf"]) == 1:
            return node["allOf"][0]
        return self.schema.targets.get(id(node)) if len(said) == 1 else None

    def _below(self, keyword: str, held: Any, where: str) -> Any:
        if keyword not in IN_PLACE:
            where += "[]" if "tems" in keyword or keyword == "contains" else ".*"
        if type(held) is list:
            return [self.node(each, where) for each in held]
        if keyword in BY_NAME and type(held) is dict:
            return {self._alias(key): self.node(each, where) for key, each in held.items()}
        return self.node(held, where)

    def _refer(self, target: Node | bool, reference: str) -> str:
        """Each target becomes a top-level definition: the one kind that all providers follow and no edit moves."""
        is_root = target is self.schema.root and not self.wrapped
        if not is_root and id(target) not in self._names:
            name = re.sub(r"[^\w.-]+", "_", unquote(reference.rpartition("/")[2]), flags=re.ASCII).strip("_") or "root"
            while name in self._definitions:
                name = f"{name}_{len(self._definitions)}"
            self._names[id(target)], self._definitions[name] = name, target
        moved = "#" if is_root else f"#/$defs/{self._names[id(target)]}"
        if reference != moved:
            self.note("references written in their plainest form")
        return moved

    def _alias(self, name: str) -> str:
        return self.aliases.get(name, name)

    def _renamed(self, value: Any) -> Any:
        """Defaults, examples and constants spell property names too."""
        if type(value) is dict:
            return {self._alias(key): self._renamed(member) for key, member in value.items()}
        return [self._renamed(item) for item in value] if type(value) is list else value


def _refers_plainly(node: Node) -> bool:
    return all(_PLAIN_REFERENCE.fullmatch(node[keyword]) for keyword in REFERENCES if keyword in node)
