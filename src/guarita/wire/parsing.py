"""Reading a request's body, with errors that name the place."""

import difflib
import re
from typing import TypeVar

import msgspec

from guarita.wire.errors import GatewayError, invalid
from guarita.wire.request import ChatRequest

T = TypeVar("T")

_requests = msgspec.json.Decoder(ChatRequest)
_FIELD = re.compile(r"(unknown|missing required) field `(.*)`", re.DOTALL)


def parse_request(body: bytes) -> ChatRequest:
    return parse_json(body, _requests)


def parse_json(body: bytes, decoder: "msgspec.json.Decoder[T]") -> T:
    try:
        # Windows editors and PowerShell put a byte order mark on the files that people send with curl.
        return decoder.decode(body.removeprefix(b"\xef\xbb\xbf"))
    except msgspec.ValidationError as error:
        raise _wrong_field(str(error), getattr(decoder.type, "__struct_fields__", ())) from None
    except msgspec.DecodeError as error:
        raise invalid(f"The body is not valid JSON. {error}.") from None
    except UnicodeDecodeError:
        raise invalid("The body is not valid UTF-8.") from None
    except RecursionError:
        raise invalid("The body is nested too deeply.") from None


def _wrong_field(error: str, fields: tuple[str, ...]) -> GatewayError:
    problem, _, path = error.partition(" - at `$")
    problem, place = problem[:200], path.strip(".`")[:200]
    if found := _FIELD.search(problem):
        close = [] if place or found[1] != "unknown" else difflib.get_close_matches(found[2], fields, n=1)
        place = f"{place}.{found[2]}".lstrip(".")
        if found[1] != "unknown":
            return invalid(f"`{place}` is required.", place)
        return invalid(f"Unknown field `{place}`." + "".join(f" Did you mean `{name}`?" for name in close), place)
    return invalid(f"`{place}`: {problem}." if place else f"{problem} as the body.", place or None)
