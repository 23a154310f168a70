"""Arguments, to and from the form that a rewritten schema asks for."""

from typing import Any

from guarita.router.toolset.places import Place, Places
from guarita.router.toolset.schema import Schema

WRAPPER = "value"


class Translation:
    """Takes and gives values as `exact.read_spelled` reads them."""

    def __init__(self, schema: Schema, aliases: dict[str, str], nulled: dict[int, list[str]], wrapped: bool) -> None:
        self.aliases = aliases
        self.originals = {alias: name for name, alias in aliases.items()}
        self.wrapped = wrapped  # The arguments are the one member of an object.
        self._nulled = nulled  # By the id of an object's schema: the properties whose absence is written as null.
        self._places = Places(schema)

    def fit(self, value: Any) -> Any:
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
            return [self._fit(item, place.item(index)) for index, item in enumerate(value)]
        if type(value) is not dict or not place.nodes:
            return value
        members = {key: self._fit(member, place.member(key)) for key, member in value.items()}
        for node in place.nodes:
            if id(node) in self._nulled and _is_meant_for(value, node):
                members |= {name: None for name in self._nulled[id(node)] if name not in value}
                break
        return {
            _swap(key, self.aliases, members) if key in place.properties else key: member
            for key, member in members.items()
        }

    def _restore(self, value: Any, place: Place) -> Any:
        if type(value) is list and place.nodes:
            return [self._restore(item, place.item(index)) for index, item in enumerate(value)]
        if type(value) is not dict or not place.nodes:
            return value
        members = {}
        for key, member in value.items():
            if self.originals.get(key) in place.properties:
                key = _swap(key, self.originals, value)
            if member is not None or not any(key in self._nulled.get(id(node), ()) for node in place.nodes):
                members[key] = self._restore(member, place.member(key))
        return members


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
