"""Arguments as Vertex can stream them: one value, or one piece of a string, at a JSON path at a time."""

import re
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import Raw, Struct

_STEP = re.compile(r"""\.([^.\[]+)|\[(\d{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]""")
_PATH = re.compile(rf"\$(?:{_STEP.pattern}){{1,64}}")


class PartialArg(Struct, gc=False, rename="camel"):
    json_path: str
    string_value: str | None = None
    number_value: Raw = Raw()
    bool_value: bool | None = None


def assemble(pieces: list[PartialArg]) -> str:
    """Raises `ValueError` if the paths do not describe one object."""
    by_path: dict[str, list[PartialArg]] = {}
    for piece in pieces:
        by_path.setdefault(piece.json_path, []).append(piece)
    arguments: dict[str, Any] = {}
    for path, group in by_path.items():
        if not _PATH.fullmatch(path):
            raise ValueError("an argument's path is malformed")
        steps = [
            int(index) if index else name or single or double for name, index, single, double in _STEP.findall(path)
        ]
        node: Any = arguments
        for step, following in pairwise(steps):
            node = _place(node, step, [] if isinstance(following, int) else {})
        value = _value(group)
        if _place(node, steps[-1], value) is not value:
            raise ValueError("an argument was given twice")
    return msgspec.json.encode(arguments).decode()


def _value(group: list[PartialArg]) -> object:
    if any(piece.string_value is not None for piece in group):
        return "".join(piece.string_value or "" for piece in group)
    return group[-1].number_value or group[-1].bool_value


def _place(node: object, step: str | int, value: object) -> object:
    """What stands at `step`, after putting `value` there if nothing did."""
    if isinstance(node, dict) and isinstance(step, str):
        return node.setdefault(step, value)
    if isinstance(node, list) and isinstance(step, int) and step <= len(node):
        if step == len(node):
            node.append(value)
        return node[step]
    raise ValueError("an argument's path does not fit the others")
