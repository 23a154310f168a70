"""Mending arguments that can be read in only one way."""

import re
from collections.abc import Mapping
from typing import Any

from guarita.router.toolset import exact
from guarita.router.toolset.places import Place
from guarita.wire.changes import Change

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_ALL_BUT_LAST_COMMAS = re.compile(r'(?:[^,"\[{]++|"(?:[^"\\]++|\\.)*+"?|[\[{,]\s*+,|[\[{]|,(?!\s*+[\]}]))++', re.DOTALL)
_MAY_HOLD_JSON = (str, dict, list)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")  # "1.500" is fifteen hundred in Brazil.


def read_mended(text: str, tool: str, changes: list[Change]) -> Any:
    """The value that `text`, which is not valid JSON, stands for. Raises `BadJson`."""
    if fenced := _FENCE.fullmatch(text.strip()):
        text = fenced[1].strip()
        changes.append(Change("repaired_arguments", tool, "removed a code fence"))
    trimmed = "".join(_ALL_BUT_LAST_COMMAS.findall(text))
    if trimmed != text:
        changes.append(Change("repaired_arguments", tool, "removed a trailing comma"))
    try:
        return exact.read_spelled(trimmed)
    except exact.BadJson:
        changes.append(Change("repaired_arguments", tool, "escaped control characters in a string"))
        return exact.read_spelled(trimmed, lenient=True)


def decoded(text: str, place: Place) -> tuple[Any] | None:
    """The value that `text` spells as JSON, if that is no string and is of a type that `place` admits."""
    if _THOUSANDS.fullmatch(text.strip()):
        return None
    try:
        value = exact.read_spelled(text, lenient=True)
    except exact.BadJson:
        return None
    return (value,) if exact.kind_of(value) in place.kinds - {"string"} else None


def decode_strings(value: Any, root: Place, tool: str, originals: Mapping[str, str], changes: list[Change]) -> Any:
    """`value`, with JSON that was sent as a string decoded wherever the schema forbids a string."""

    def visit(value: Any, place: Place, where: str, depth: int) -> Any:
        if type(value) is str and "string" not in place.kinds and (found := decoded(value, place)):
            value = found[0]
            changes.append(Change("repaired_arguments", where, f"decoded the {exact.kind_of(value)} in a string"))
        if depth > exact.MAX_DEPTH or not place.nodes:
            return value
        if type(value) is list:
            where += "[]"
            for index, item in enumerate(value):
                if type(item) in _MAY_HOLD_JSON:
                    value[index] = visit(item, place.item(index), where, depth + 1)
        elif type(value) is dict:
            for key, member in value.items():
                if type(member) in _MAY_HOLD_JSON:
                    name = originals.get(key, key)
                    told = name if name in place.properties else "*"  # Any other key is data, and stays out of reports.
                    value[key] = visit(member, place.member(name), f"{where}.{told}"[:300], depth + 1)
        return value

    return visit(value, root, tool, 0)
