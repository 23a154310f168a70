"""Parameters that come as a JSON Schema. The gateway's reader takes it, so both accept the same schemas."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec
from jsonschema_rs import Draft202012Validator

from guarita.router.toolset import exact
from guarita.router.toolset.keywords import IN_PLACE, Node, subschemas
from guarita.router.toolset.patterns import LINEAR
from guarita.router.toolset.references import BadSchema
from guarita.router.toolset.schema import Schema
from guarita.router.toolset.watched import WATCHED_KEYWORDS, Watch, watch
from guarita.tools.arguments import PLAIN, InvalidArguments, Parameters, invalid

Path = tuple[str | int, ...]
Gaps = dict[tuple["_Place", str], list[dict[str, Any]]]  # For each default, the objects that lack its field.

_POSITIVE = IN_PLACE - {"not"}


class GivenParameters(Parameters):
    """The values stay plain JSON. Unlisted fields are refused and defaults are filled in, at any depth."""

    def __init__(self, given: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
        """`defaults` are the function's own, which `authorize` must see too. Raises `BadSchema`."""
        read = Schema(exact.encode({"type": "object", **given}))
        if unreadable := [source for source, pattern in read.patterns.items() if not pattern.runnable]:
            raise BadSchema(f"has a pattern that cannot be run: {unreadable[0][:200]!r}")
        _ = read.validator
        self._root = _Place(read, [read.root], [read.root], {}, closed=True)
        self._defaults = {name: value for name, value in defaults.items() if name in self._root.names}
        shown = msgspec.json.decode(exact.encode(read.root))
        if shown.keys().isdisjoint({*IN_PLACE, "$ref", "required"}):
            shown.setdefault("properties", {})
        _show_closed(shown)
        super().__init__(shown, list(self._root.names), PLAIN)
        self._validator = Draft202012Validator(
            read.root,
            offline=True,
            validate_formats=True,
            pattern_options=LINEAR,
            keywords={name: keyword for name, keyword in WATCHED_KEYWORDS.items() if name in read.keywords} or None,
        )

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        patterns = Watch()
        token = watch.set(patterns)
        try:
            self._check_schema(values)
            gaps: Gaps = defaultdict(list)
            values = self._root.copy(values, (), gaps)
            for (place, name), holders in gaps.items():
                for holder in holders:
                    holder[name] = copy.deepcopy(place.defaults[name])
                if not self._validator.is_valid(values):  # A default need not fit its schema, as null often doesn't.
                    for holder in holders:
                        del holder[name]
        finally:
            watch.reset(token)
        if patterns.unchecked:  # The gateway lets such a call through. Here it would run.
            raise InvalidArguments("The arguments are too long to check against their patterns. Send less.")
        return {**copy.deepcopy(self._defaults), **values} if self._defaults else values

    def as_json(self, values: dict[str, Any]) -> dict[str, Any]:
        return copy.deepcopy(values)


class _Place:
    """What a schema says of one value: all the nodes that may apply to it, and those that surely do."""

    def __init__(
        self,
        schema: Schema,
        may: list[Node],
        must: list[Node],
        known: "dict[tuple[frozenset[int], ...], _Place]",
        *,
        closed: bool = False,
    ) -> None:
        self._schema, self._known = schema, known
        self._may, self._must = self._spread(may, surely=False), self._spread(must, surely=True)
        self.names = dict.fromkeys(name for node in self._may for name in node.get("properties", ()))
        self._required = {name for node in self._may for name in node.get("required", ())}
        self._patterns = [schema.patterns[each] for node in self._may for each in node.get("patternProperties", ())]
        others = (
            node.get(each, False) for node in self._may for each in ("additionalProperties", "unevaluatedProperties")
        )
        listed = closed or any("properties" in node for node in self._may)
        self._closed = listed and all(allowed is False for allowed in others)
        self._positions = max((len(node.get("prefixItems", ())) for node in self._may), default=0)
        self._members: dict[str | int | None, _Place] = {}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        found = {
            name: node["default"]
            for name in self.names
            for node in reversed(self._member(name)._must)
            if "default" in node
        }
        plain: dict[str, Any] = msgspec.json.decode(exact.encode(found))
        return plain

    def copy(self, value: Any, path: Path, gaps: Gaps) -> Any:
        """Refuses an unlisted field, and notes the `gaps` that a default could fill."""
        if type(value) is list:
            return [self._member(min(n, self._positions)).copy(item, (*path, n), gaps) for n, item in enumerate(value)]
        if type(value) is not dict:
            return value
        copied = {}
        for name, item in value.items():
            listed = name in self.names
            if self._closed and not (listed or name in self._required or any(p.matches(name) for p in self._patterns)):
                raise invalid([((*path, name), "is not a field of this object")])
            copied[name] = self._member(name if listed else None).copy(item, (*path, name), gaps)
        for name in self.defaults:
            if name not in copied:
                gaps[self, name].append(copied)
        return copied

    def _member(self, key: str | int | None) -> "_Place":
        """Of a field, of any unlisted one, or of an item. A recursive schema leads back to places already known."""
        if key not in self._members:
            may, must = list(_under(self._may, key)), list(_under(self._must, key))
            which = (frozenset(map(id, may)), frozenset(map(id, must)))
            if which not in self._known:
                self._known[which] = _Place(self._schema, may, must, self._known)
            self._members[key] = self._known[which]
        return self._members[key]

    def _spread(self, start: list[Node], *, surely: bool) -> list[Node]:
        """Through references and combinations. Of a union, `surely` takes only a branch that has no rival but null."""
        nodes, seen = list(start), set(map(id, start))
        for node in nodes:
            parts = [
                self._schema.targets.get(id(node)),
                *subschemas(node, frozenset({"allOf"}) if surely else _POSITIVE),
            ]
            for union in ("anyOf", "oneOf") if surely else ():
                branches = [b for b in node.get(union, ()) if type(b) is not dict or b.get("type") != "null"]
                parts += branches if len(branches) == 1 else []
            for part in parts:
                if type(part) is dict and id(part) not in seen:
                    seen.add(id(part))
                    nodes.append(part)
        return nodes


def _under(nodes: list[Node], key: str | int | None) -> Iterator[Node]:
    for node in nodes:
        if isinstance(key, int):
            first = node.get("prefixItems", ())
            found = first[key] if key < len(first) else node.get("items")
        else:
            found = node.get("properties", {}).get(key, node.get("additionalProperties"))
        if type(found) is dict:
            yield found


def _show_closed(node: Any) -> None:
    """Tells the model too, down to the first combination, where the keyword could change what the parts mean."""
    if type(node) is dict and node.keys().isdisjoint({*IN_PLACE, "$ref", "unevaluatedProperties"}):
        if "properties" in node and node["properties"].keys() >= set(node.get("required", ())):
            node.setdefault("additionalProperties", False)
        for child in subschemas(node, frozenset({"properties", "items", "prefixItems"})):
            _show_closed(child)
