"""Joins fragments of tool calls, however a service numbers and labels them."""

import msgspec
from msgspec import Raw, Struct

from guarita.dialects.reading import compact
from guarita.wire.events import ArgumentsDelta, CallStart, Event

_decode_text = msgspec.json.Decoder(str | None).decode


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: Raw = Raw(b"null")  # Text, or from some services the object itself.


class _Google(Struct, gc=False):
    thought_signature: str | None = None


class _Extra(Struct, gc=False):
    google: _Google | None = None


class Fragment(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: _Extra | None = None


class Call(Struct, gc=False):
    id: str
    name: str = ""
    number: int | None = None  # Given when the name is known.
    arguments: str | None = ""  # Kept only while they came in one piece, which may then be all of them.
    held: list[str] = []
    signature: str | None = None


class CallJoiner:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._started = 0
        self._by_index: dict[int, Call] = {}
        self._by_id: dict[tuple[int, str], Call] = {}

    def add(self, index: int, fragment: Fragment, events: list[Event]) -> None:
        name, text = None, None
        if function := fragment.function:
            name = function.name
            try:
                text = _decode_text(function.arguments)
            except msgspec.ValidationError:
                text = compact(function.arguments)
        call_id = fragment.id if fragment.id != "null" else None
        call = self._by_index.get(index)
        if call is None or call_id or name:
            if call is None and not (call_id or name or text):
                return
            call = self._by_index[index] = self._find(index, call_id or "", name, text)
        if (extra := fragment.extra_content) and extra.google:
            call.signature = extra.google.thought_signature or call.signature
        if name and call.number is None:
            call.name, call.number = name, self._started
            self._started += 1
            events.append(CallStart(call.number, call.id, name))
            events.extend(ArgumentsDelta(call.number, held) for held in call.held)
        if text:
            call.arguments = text if call.arguments == "" else None
            if call.number is None:
                call.held.append(text)
            else:
                events.append(ArgumentsDelta(call.number, text))

    def _find(self, index: int, call_id: str, name: str | None, text: str | None) -> Call:
        call = self._by_id.get((index, call_id)) or self._by_index.get(index)
        if call is None or _starts_another(call, call_id, name, text):
            call = Call(call_id)
            self.calls.append(call)
        if call_id:
            call.id = call_id
            self._by_id[index, call_id] = call
        return call


def _starts_another(call: Call, call_id: str, name: str | None, text: str | None) -> bool:
    """Some services give every call the same index, and some repeat the id or the name on every fragment."""
    if call_id and call.id and call_id != call.id:
        return True
    if not (name and call.name):
        return False
    return name != call.name or (not call.id and bool(text and text.strip()) and _is_json(call.arguments))


def _is_json(text: str | None) -> bool:
    try:
        msgspec.json.decode(text or "", type=Raw)
    except msgspec.DecodeError:
        return False
    return True
