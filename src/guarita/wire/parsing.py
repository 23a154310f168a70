"""Reading a request's body, with errors that name the place."""

import difflib
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, compress
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from guarita.wire.errors import GatewayError, invalid
from guarita.wire.request import ChatRequest

T = TypeVar("T")

MAX_DEPTH = 100
MAX_BODY_VALUES = 1_000_000  # Bounds the work of decoding before it begins.

_requests = msgspec.json.Decoder(ChatRequest)
# Only these can nest freely: the other fields have a fixed shape, or hold schemas, which the router measures.
_FREE = [name for name, kind in ChatRequest.__annotations__.items() if kind is Any]
_free_values = attrgetter(*_FREE)
_CONTAINERS = (dict, list)
_FIELD = re.compile(r"(unknown|missing required) field `(.*)`", re.DOTALL)
_describe: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def parse_request(body: bytes) -> ChatRequest:
    if len(body) > MAX_BODY_VALUES and count_values(body) > MAX_BODY_VALUES:
        message = f"The body has over {MAX_BODY_VALUES:,} values, counted as commas and opening brackets, in text too."
        raise GatewayError(413, "request_too_large", message)
    request = parse_json(body, _requests)
    if any(values := _free_values(request)):
        for name, value in compress(zip(_FREE, values, strict=True), values):
            if _too_deep(value):
                raise invalid(f"`{name}` is nested more than {MAX_DEPTH} levels deep.", name)
    return request


def count_values(text: bytes) -> int:
    """At most this many, with no decoding: commas and brackets inside strings count too."""
    return text.count(b",") + text.count(b"[") + text.count(b"{") + 1


def parse_json(body: bytes, decoder: "msgspec.json.Decoder[T]") -> T:
    # Windows editors and PowerShell put a byte order mark on the files that people send with curl.
    body = body.removeprefix(b"\xef\xbb\xbf")
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise _wrong_field(str(error), _describe(decoder.type)) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise invalid(_not_json(body, str(error))) from None
    except RecursionError:
        raise invalid(f"The body is nested more than {MAX_DEPTH} levels deep.") from None


def _too_deep(value: object) -> bool:
    level: list[Any] = [value] if type(value) in _CONTAINERS else []
    for _ in range(MAX_DEPTH):
        inside = chain.from_iterable(each.values() if type(each) is dict else each for each in level)
        if not (level := [each for each in inside if type(each) in _CONTAINERS]):
            return False
    return True


def _not_json(body: bytes, error: str) -> str:
    try:
        if not body.decode().strip():
            return "The body is empty. Send a JSON object."
    except UnicodeDecodeError as wrong:
        return f"The body is not UTF-8 at {_position(body, wrong.start)}. Send it as UTF-8, uncompressed."
    if found := re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", error):
        return f"The body is not valid JSON at {_position(body, int(found[2]))}: {found[1]}."
    return "The body is not valid JSON: it ends early, or has half of a `\\u` surrogate pair."


def _position(body: bytes, offset: int) -> str:
    line = body.count(b"\n", 0, offset) + 1
    column = len(body[body.rfind(b"\n", 0, offset) + 1 : offset].decode(errors="replace")) + 1
    return f"line {line}, column {column}"


def _wrong_field(error: str, root: inspect.Type) -> GatewayError:
    problem, _, path = error.rpartition(" - at `$") if " - at `$" in error else (error, "", "")
    place = path.strip(".`")[:200]
    if problem.startswith("Object") and (found := _FIELD.search(problem)):
        name = found[2][:200]
        field = f"{place}.{name}".lstrip(".")
        if found[1] != "unknown":
            return invalid(f"`{field}` is required.", field)
        known = [each.name for kind in _kinds_at(root, place) for each in getattr(kind, "fields", ())]
        hint = "".join(f" Did you mean `{close}`?" for close in difflib.get_close_matches(name, known, n=1))
        return invalid(f"Unknown field `{field}`.{hint}", field)
    if not place:
        return invalid(f"{problem[:200]} as the body.")
    hint = ""
    if problem.startswith(("Invalid enum value", "Invalid value")):
        words = [f"`{word}`" for kind in _kinds_at(root, place) for word in getattr(kind, "values", ())]
        hint = f" Guarita takes {', '.join(words)}." if words else ""
    return invalid(f"`{place}`: {problem[:200].replace('enum ', '', 1)}.{hint}", place)


def _kinds_at(root: inspect.Type, place: str) -> list[inspect.Type]:
    """Each type that the value at a place such as `messages[0].role` may have."""
    kinds = [root]
    for step in re.findall(r"\[|[a-z_]+", place):
        kinds = [each for kind in kinds for inner in _inside(kind, step) for each in getattr(inner, "types", [inner])]
    return kinds


def _inside(kind: inspect.Type, step: str) -> Iterator[inspect.Type]:
    if isinstance(kind, inspect.ListType):
        yield kind.item_type
    elif isinstance(kind, inspect.StructType):
        if kind.tag and step == kind.tag_field:
            yield inspect.LiteralType((str(kind.tag),))
        yield from (field.type for field in kind.fields if field.name == step)
