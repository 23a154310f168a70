"""A review, as data. `guarita check --json` prints it as it is, so these names are public."""

from typing import Literal

from msgspec import Struct

from guarita.wire.changes import Change

Code = Literal[
    "refused",
    "no_description",
    "no_when_to_use",
    "many_required",
    "open_object",
    "values_in_prose",
    "unbounded_string",
    "catch_all",
    "too_many_tools",
]


class Finding(Struct, frozen=True):
    level: Literal["error", "warning", "note"]  # An error is something that the gateway would refuse.
    code: Code
    tool: str | None  # None: about the list as a whole.
    message: str
    places: tuple[str, ...] = ()  # Paths to the parameters concerned.


class ToolSummary(Struct, frozen=True):
    name: str
    estimated_tokens: int


class Fit(Struct, frozen=True):
    """The tools as one endpoint would get them."""

    provider: str
    model: str
    estimated_tokens: int | None = None
    changes: tuple[Change, ...] = ()
    error: str | None = None


class Review(Struct, frozen=True):
    tools: list[ToolSummary]
    findings: list[Finding]
    providers: list[Fit]

    @property
    def refused(self) -> bool:
        return any(each.level == "error" for each in self.findings) or any(each.error for each in self.providers)
