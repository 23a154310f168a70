"""Reading TOML tables so that each mistake is reported with its file, line and key.

Values are left out of messages, since any of them could be a secret that was pasted in the wrong place.
"""

import json
import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection
from decimal import Decimal
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

from guarita.wire.errors import SetupError

S = TypeVar("S", bound=Struct)

_fields_of = cache(msgspec.structs.fields)

_TOP_KEYS = ("database", "ca_file")
_TYPE_NAMES = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a decimal number",
    "bool": "true or false",
    "array": "a list in [brackets]",
    "object": "a table",
}
# Keys of every provider hold a long run of letters and digits, which names do not.
_SECRET = re.compile(r"(?=[A-Za-z]*[0-9])[A-Za-z0-9]{16}|[A-Za-z0-9]{24}|\bsk-|://")


def may_be_secret(text: str) -> bool:
    return len(text) > 200 or bool(_SECRET.search(text))


def closest(word: str, known: Collection[str], likeness: float = 0.7) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word[:100].lower(), known, n=1, cutoff=likeness)), None)


def unknown(kind: str, word: str, known: Collection[str]) -> str:
    shown = "" if may_be_secret(word) else f" {word!r}"
    close = closest(word, known)
    return f"unknown {kind}{shown}. " + (f"Did you mean {close!r}?" if close else f"Use one of: {', '.join(known)}.")


class Place:
    """A value in a TOML file, which knows where it stands."""

    def __init__(self, value: Any, source: str, text: str, path: tuple[str | int, ...] = ()) -> None:
        self.value = value
        self._source = source
        self._text = text
        self._path = path

    @classmethod
    def parse(cls, text: str, source: str) -> "Place":
        try:
            return cls(tomllib.loads(text, parse_float=Decimal), source, text)
        except tomllib.TOMLDecodeError as error:
            raise _syntax_error(str(error), text, source) from None
        except (RecursionError, ValueError, ArithmeticError):
            raise SetupError(f"{source}: a value is too large or too deeply nested to read.") from None

    def __getitem__(self, key: str | int) -> "Place":
        return Place(_find(self.value, (key,)), self._source, self._text, (*self._path, key))

    def error(self, problem: str) -> SetupError:
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{_quoted(part)}" for part in self._path)
        return SetupError(f"{self._source}, line {_line_of(self._text, self._path)}: {key[1:]}: {problem}")

    def read(self, shape: type[S]) -> S:
        """This table as a struct. One that is absent reads as empty."""
        table = {} if self.value is None else self.convert(dict[str, Any])
        values = self.fields(shape)
        for field in _fields_of(shape):
            if field.required and field.name not in table:
                raise self.error(f"`{field.name}` is missing.")
        return shape(**values)

    def fields(self, shape: type[Struct]) -> dict[str, Any]:
        """Only those fields of a struct that this table sets."""
        types = {field.name: field.type for field in _fields_of(shape)}
        values = {}
        for key in self.value or ():
            if key not in types and key in _TOP_KEYS:
                raise self[key].error("move this line above the first [table], or TOML takes it for part of one.")
            if key not in types:
                raise self[key].error(unknown("key", key, types))
            values[key] = self[key].convert(types[key])
        return values

    def convert(self, kind: Any) -> Any:
        try:
            return msgspec.convert(self.value, kind, builtin_types=[Decimal])
        except msgspec.ValidationError as error:
            problem, _, where = str(error).partition(" - at `$")
        place = self[int(index[1])] if (index := re.match(r"\[(\d+)\]", where)) else self
        if problem.startswith("Invalid enum value"):
            raise place.error(unknown("value", str(place.value), _choices(kind)))
        problem = re.sub(r"`(\w+)[^`]*`", lambda found: _TYPE_NAMES.get(found[1], found[1]), problem)
        raise place.error(f"{problem[0].lower()}{problem[1:]}.")


def _choices(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for inner in get_args(kind) for choice in _choices(inner)]


def _quoted(key: str) -> str:
    return "..." if may_be_secret(key) else key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key)


def _find(value: Any, path: tuple[str | int, ...]) -> Any:
    try:
        for part in path:
            value = value[part]
    except (LookupError, TypeError):
        return None
    return value


def _line_of(text: str, path: tuple[str | int, ...]) -> int:
    """tomllib keeps no positions, so this looks for the shortest start of the file that has the key."""
    lines = text.split("\n")

    def has_key(count: int) -> bool:
        for end in range(count, min(count + 100, len(lines)) + 1):  # On to the end of a value of several lines.
            try:
                return _find(tomllib.loads("\n".join(lines[:end]) + "\n"), path) is not None
            except tomllib.TOMLDecodeError:
                continue
        return False

    line = bisect_left(range(len(lines) + 1), True, key=has_key)
    return line if line <= len(lines) else _line_of(text, path[:-1])


def _syntax_error(message: str, text: str, source: str) -> SetupError:
    problem, _, where = message.rpartition(" (at ")
    lines = text.rstrip().split("\n")
    number = min(int(found[1]), len(lines)) if (found := re.match(r"line (\d+)", where)) else len(lines)
    line = lines[number - 1]
    key = found[1] if (found := re.match(r"\s*([\w-]+)\s*=", line)) and not may_be_secret(found[1]) else None
    if re.search("[“”‘’]", line):
        advice = 'Use straight quotes (").'
    elif re.search("[\u00a0\u200b\ufeff]", line):
        advice = "The line holds a no-break or invisible space: type it again."
    elif "\\" in line:
        advice = "Put text that holds a backslash in 'single quotes'."
    elif re.search(r"\d,\d", line):
        advice = "Write decimals with a point, and no commas inside a number."
    elif problem.startswith("Cannot"):
        advice = "Set each key and table once; each endpoint starts with [[double brackets]]."
    else:
        advice = 'A line is `key = value` or a [table]; text, and a model id in a table\'s name, go in "quotes".'
    problem = "" if may_be_secret(problem) else f" ({problem})"
    return SetupError(f"{source}, line {number}: {f'{key}: ' if key else ''}not valid TOML{problem}. {advice}")
