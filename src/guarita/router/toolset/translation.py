"""Arguments, to and from the form that a rewritten schema asks for."""

from typing import Any

from guarita.router.toolset.exact import CONTAINERS
from guarita.router.toolset.places import Place, Places
from guarita.router.toolset.schema import Schema

WRAPPER = "value"
Nulls = dict[str, None]


class Translation:
    """Takes and gives values as `exact.read_spelled` reads them."""

    def __init__(self, schema: Schema, aliases: dict[str, str], nulled: dict[int, Nulls], wrapped: bool) -> None:
        self.aliases = aliases
        self.originals = {alias: name for name, alias in aliases.items()}
        self.wrapped = wrapped  # The arguments are the one member of an object.
        self._nulled = nulled  # By the id of an object's schema: the properties whose absence is written as null.
        self._places = Places(schema)
        self._room = 0

    def fit(self, value: Any, room: int) -> Any:
        """Adds at most `room` nulls: a list of empty objects under a wide schema would otherwise grow without bound."""
        self._room = room
        value = self._fit(value, self._places.again())
        return {WRAPPER: value} if self.wrapped else value

    def restore(self, value: Any) -> Any:
        if self.wrapped and type(value) is dict and list(value) == [WRAPPER]:
            value = value[WRAPPER]
        return self.restore_members(value)

    def restore_members(self, value: Any) -> Any:
        return self._restore(value, self._places.again())

    def _fit(self, value: Any, place: Place) -> Any:
        if type(value) is list and place.nodes:
            return [self._fit(v, place.item(i)) if type(v) in CONTAINERS else v for i, v in enumerate(value)]
        if type(value) is not dict or not place.nodes:
            return value
        members = {k: self._fit(v, place.member(k)) if type(v) in CONTAINERS else v for k, v in value.items()}
        for node in self._with_nulls(place, value):
            if len(nulls := self._nulled[id(node)]) <= self._room and _is_meant_for(value, node):
                members = members | nulls | members
                self._room -= len(members) - len(value)
                break
        if not self.aliases:
            return members
        return {_swap(k, self.aliases, members) if k in place.properties else k: v for k, v in members.items()}

    def _restore(self, value: Any, place: Place) -> Any:
        if type(value) is list and place.nodes:
            return [self._restore(v, place.item(i)) if type(v) in CONTAINERS else v for i, v in enumerate(value)]
        if type(value) is not dict or not place.nodes:
            return value
        members, nodes = {}, self._with_nulls(place, value)
        for key, member in value.items():
            if key in self.originals and self.originals[key] in place.properties:
                key = _swap(key, self.originals, value)
            if type(member) in CONTAINERS:
                members[key] = self._restore(member, place.member(key))
            elif member is not None or not any(key in self._nulled[id(node)] for node in nodes):
                members[key] = member
        return members

    def _with_nulls(self, place: Place, value: dict[str, Any]) -> list[dict[str, Any]]:
        if len(place.nodes) > 8:  # Below that, the work is in proportion to the value.
            self._places.spend(len(place.nodes) + len(value))
        return [node for node in place.nodes if id(node) in self._nulled]


def _swap(key: str, names: dict[str, str], members: dict[str, Any]) -> str:
    """Where both spellings are present neither is changed, so that no value is lost."""
    other = names.get(key, key)
    return key if other in members else other


def _is_meant_for(value: dict[str, Any], node: dict[str, Any]) -> bool:
    declared = node["properties"]
    return all(name in value for name in node.get("required", ())) and all(
        key in declared and (type(member) is not str or declared[key].get("const", member) == member)
        for key, member in value.items()
    )
