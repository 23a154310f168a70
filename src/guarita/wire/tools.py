"""Tool definitions, and the caller's say in which one is used."""

from typing import Literal

from msgspec import Raw, Struct

from guarita.wire.messages import CacheControl


class Function(Struct, omit_defaults=True):
    name: str
    description: str | None = None
    parameters: Raw = Raw()  # A JSON Schema. Empty or `null` means no arguments.
    strict: bool | None = None


class Tool(Struct, tag="function", omit_defaults=True):
    function: Function
    cache_control: CacheControl | None = None


class FunctionName(Struct):
    name: str


class NamedChoice(Struct, tag="function"):
    function: FunctionName


class AllowedTools(Struct):
    mode: Literal["auto", "required"]
    tools: list[NamedChoice]


class AllowedChoice(Struct, tag="allowed_tools"):
    allowed_tools: AllowedTools


ToolChoice = Literal["none", "auto", "required"] | NamedChoice | AllowedChoice
