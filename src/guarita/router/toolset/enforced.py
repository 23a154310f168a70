"""The subsets of JSON Schema that OpenAI and Anthropic can enforce while they decode.

A rewrite may keep the model from adding properties that the schema never named. It may not keep it from saying
anything else that the original allows: such a schema goes unenforced, and the gateway's own check holds instead.
"""

from typing import Any, ClassVar

from guarita.router.toolset.keywords import APPLICATORS, COMBINATORS, CONSTRAINTS, Node, subschemas, types_of
from guarita.router.toolset.patterns import has_lookaround
from guarita.router.toolset.rewriting import Rewriter
from guarita.router.toolset.translation import Nulls

_FORMATS = frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"})
_STRUCTURE = frozenset({"properties", "additionalProperties", "items", "anyOf"})
_SHARED = _STRUCTURE | {"type", "enum", "const", "required", "$ref", "description", "title"}
_BEYOND_STRUCTURE = APPLICATORS - _STRUCTURE - {"propertyNames", "contains"}
_PLAIN = frozenset({"type", "description", "title"})
_SCALARS = ("string", "number", "integer", "boolean")
_MEMBERS = frozenset({"properties"})


class Unenforceable(Exception):
    """The message says what the schema has that the provider cannot enforce."""


class Enforced(Rewriter):
    takes_root_unions = False
    formats = _FORMATS
    optionals = 0
    unions = 0

    def keeps(self, keyword: str, value: Any) -> bool:
        """Of the keywords outside the shared subset."""
        return keyword == "format" and value in self.formats

    def rewrite(self) -> Node:
        root = super().rewrite()
        if root.get("type") != "object":
            raise Unenforceable("a root that is not an object")
        if "$schema" in self.schema.keywords:
            self.note("`$schema` removed")
        return root

    def copy(self, original: Any, where: str) -> Any:
        if type(original) is not dict:
            raise Unenforceable("a value of any type")
        return super().copy(original, where)

    def adapt(self, node: Node, original: Node, where: str) -> None:
        if node.get("type") in _SCALARS and node.keys() <= _PLAIN:  # As most are.
            return
        if "oneOf" in node and "anyOf" not in node:
            node["anyOf"] = node.pop("oneOf")
            self.note("`oneOf` written as `anyOf`")
        if len(node.get("allOf", ())) == 1 and "anyOf" not in node:
            node["anyOf"] = node.pop("allOf")
            self.note("`allOf` of one schema written as `anyOf`")
        if unknown := node.keys() & _BEYOND_STRUCTURE:
            raise Unenforceable(f"`{min(unknown)}`")
        if ("anyOf" in node) + ("$ref" in node) + ("properties" in node or "items" in node) > 1:
            raise Unenforceable("a union or reference beside other structure")
        self._type(node, original)
        for keyword in [key for key, value in node.items() if key not in _SHARED and not self.keeps(key, value)]:
            if keyword in CONSTRAINTS or keyword in ("default", "examples"):
                self.describe(node, keyword, where)
            else:
                del node[keyword]
                self.note(f"`{keyword[:50]}` removed")
        if "anyOf" in node or "$ref" in node:
            if "object" in types_of(node) or "array" in types_of(node):
                del node["type"]
                self.note("`type` removed from beside a union")
        elif "object" in types_of(node):
            self._close(node, original)
        if "object" not in types_of(node) and ("properties" in node or "required" in node):
            raise Unenforceable("properties beside a union, or on a value that is not an object")
        if "array" in types_of(node) and "items" not in node:
            raise Unenforceable("an array of items of any type")

    def _below(self, keyword: str, held: Any, where: str) -> Any:
        if keyword == "additionalProperties" and held is not False:
            raise Unenforceable("an object that takes properties of any name")
        return super()._below(keyword, held, where) if keyword in {"items", "anyOf", "oneOf", "allOf"} else held

    def _type(self, node: Node, original: Node) -> None:
        literals = [node["const"]] if "const" in node else node.get("enum", ())
        if any(type(each) in (dict, list) for each in literals):
            raise Unenforceable("an object or array as a constant")
        if node.keys().isdisjoint(("type", "anyOf", "$ref")):
            if literals:
                if not (kinds := sorted(self.places.kinds(original))):
                    raise Unenforceable("a schema that no value fits")
            elif "properties" in node or original is self.schema.root:
                kinds = ["object"]
            else:
                raise Unenforceable("a value of any type")
            node["type"] = kinds[0] if len(kinds) == 1 else kinds
            self.note("`type` added where it was implied")

    def _close(self, node: Node, original: Node) -> None:
        takes_none = "additionalProperties" in node or (original is self.schema.root and "properties" in node)
        if not node.get("properties") and not takes_none:
            raise Unenforceable("an object that takes properties of any name")
        if not set(node.get("required", ())) <= node.get("properties", {}).keys():
            raise Unenforceable("a required property with no schema")
        if "additionalProperties" not in node or "properties" not in node:
            node |= {"properties": node.get("properties", {}), "additionalProperties": False}
            self.note("objects closed to properties that they do not name")


class OpenAIEnforced(Enforced):
    # Its cap of 5,000 properties needs no check: no schema with more subschemas than that is loaded.
    _MAX_LEVELS = 10
    _MAX_ENUM_VALUES = 1000
    _BOUNDS: ClassVar = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}

    def keeps(self, keyword: str, value: Any) -> bool:
        if keyword == "pattern":
            return not has_lookaround(value)
        return keyword in self._BOUNDS or keyword in ("minItems", "maxItems") or super().keeps(keyword, value)

    def rewrite(self) -> Node:
        nodes = self.schema.nodes
        if sum(len(node["enum"]) for node in nodes if "enum" in node) > self._MAX_ENUM_VALUES:
            raise Unenforceable(f"more than {self._MAX_ENUM_VALUES} enum values")
        root = super().rewrite()
        may_be_deep = sum("properties" in node for node in nodes) >= self._MAX_LEVELS
        if may_be_deep and max(map(_levels, [root, *root.get("$defs", {}).values()])) > self._MAX_LEVELS:
            raise Unenforceable(f"more than {self._MAX_LEVELS} levels of objects")
        if self.nulled and self._null_is_ambiguous():
            raise Unenforceable("a property that is optional in one branch of a union and nullable in another")
        return root

    def adapt(self, node: Node, original: Node, where: str) -> None:
        super().adapt(node, original, where)
        self.isolate_reference(node)

    def _close(self, node: Node, original: Node) -> None:
        """Every property must be required, so null stands for one that is left out."""
        super()._close(node, original)
        required = set(original.get("required", ()))
        properties, nulled = node["properties"], Nulls()
        for name, member in original.get("properties", {}).items():
            if name in required:
                continue
            if "null" in self.places.kinds(member):
                # With a default the model can say "leave it as it is". Without, null might erase something.
                if "default" not in member:
                    raise Unenforceable("an optional property for which null and absence may differ")
            elif self.restorable:
                nulled[name], alias = None, self._alias(name)
                properties[alias] = _or_null(properties[alias])
            else:
                raise Unenforceable("an optional property")
        if nulled:
            self.nulled[id(original)] = nulled
            self.note("optional properties made nullable; a null comes back as left out")
        if "required" not in node or len(required) < len(node["properties"]):
            node["required"] = list(node["properties"])
            self.note("every property listed as required")

    def _null_is_ambiguous(self) -> bool:
        """Whether, below some union, a name stands both for an absence and for a real null."""
        below: list[Any] = []
        for node in (node for node in self.schema.nodes if "anyOf" in node or "oneOf" in node):
            branches = [*node.get("anyOf", ()), *node.get("oneOf", ())]
            if sum(not self.places.kinds(each).isdisjoint(("object", "array")) for each in branches) > 1:
                below += branches
        seen, nulls, absent = set[int](), set[str](), set[str]()
        for node in below:
            if type(node) is dict and id(node) not in seen:
                seen.add(id(node))
                below += [self.schema.targets.get(id(node)), *subschemas(node, APPLICATORS)]
                absent.update(self.nulled.get(id(node), ()))
                nulls.update(k for k, each in node.get("properties", {}).items() if "null" in self.places.kinds(each))
        return bool(absent & nulls)


class AnthropicEnforced(Enforced):
    formats = _FORMATS | {"uri"}

    def keeps(self, keyword: str, value: Any) -> bool:
        return (keyword == "minItems" and value in (0, 1)) or super().keeps(keyword, value)

    def rewrite(self) -> Node:
        if self.schema.recursive:
            raise Unenforceable("recursion")
        return super().rewrite()

    def _close(self, node: Node, original: Node) -> None:
        """Its caps for a request count optional properties, and those that are unions."""
        super()._close(node, original)
        self.optionals += len(node["properties"].keys() - node.get("required", ()))
        for member in subschemas(original, _MEMBERS):
            while type(target := self.schema.targets.get(id(member))) is dict:
                member = target
            self.unions += not member.keys().isdisjoint(COMBINATORS) or len(types_of(member)) > 1


def _or_null(node: Node) -> Node:
    told = {"description": node.pop("description")} if "description" in node else {}
    branches = node["anyOf"] if len(node) == 1 and "anyOf" in node else [node]
    return {"anyOf": [*branches, {"type": "null"}], **told}


def _levels(node: Node) -> int:
    return ("properties" in node) + max(map(_levels, subschemas(node, _STRUCTURE)), default=0)


ENFORCED: dict[str, type[Enforced]] = {"openai": OpenAIEnforced, "anthropic": AnthropicEnforced}
