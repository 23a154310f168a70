"""Which of the calls that were made are the calls that were expected."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec

from guarita.evals.cases import Checked, Expect
from guarita.evals.checking import as_json
from guarita.evals.values import OneOf, Undecided, is_matcher, same
from guarita.tools.definition import Tool
from guarita.tools.pipeline import REDACTED
from guarita.tools.records import Call

_ALLOWED = ("allowed", "asked", "confirmed", "declined", "expired")


class Seen:
    """A call, with its arguments as the model wrote them."""

    def __init__(self, call: Call, given: str, tools: Mapping[str, Tool], message: int) -> None:
        self.call, self.given, self.tool, self.message = call, given, tools.get(call.tool), message
        # A misspelt name could be meant for any of them.
        self._secret = any(each.takes_secrets for each in ([self.tool] if self.tool else tools.values()))
        self.undecided: dict[str, Undecided] = {}  # By argument.

    @property
    def decision(self) -> str:
        return "allowed" if self.call.decision in _ALLOWED else self.call.decision

    @property
    def shown(self) -> str:
        """For a report, which is no place for a sensitive argument."""
        if not self._secret:
            return self.given
        return msgspec.json.encode((self.tool and self.call.arguments) or REDACTED).decode()

    @cached_property
    def written(self) -> dict[str, Any]:
        with suppress(Exception):
            return self.tool.parameters.parse(self.given) if self.tool else {}
        return {}

    @cached_property
    def valid(self) -> dict[str, Any] | None:
        return self._validated(self.written)

    def fits(self, expected: Expect) -> bool:
        """By what the model chose, whatever the runtime then made of it."""
        if expected.tool != self.call.tool or expected.message not in (None, self.message):
            return False
        for name, value in expected.arguments.items():
            try:
                if not self._has(name, value):
                    return False
            except Undecided as reason:
                self.undecided[name] = reason
                return False
        return True

    def differences(self, expected: Expect) -> list[str]:
        """Of a call that `fits`."""
        call, found = self.call, []
        if call.decision == "invalid" and expected.outcome != call.outcome and not expected.optional:
            found.append("its arguments were invalid")
        if expected.decision not in (None, self.decision):
            found.append(f"the decision was {self.decision}, not {expected.decision}")
        if expected.outcome not in (None, call.outcome):
            found.append(f"the outcome was {call.outcome}, not {expected.outcome}")
        if expected.confirmation not in (None, call.confirmation is not None):
            found.append("it was " + ("not " if expected.confirmation else "") + "put to the person")
        return found

    def _has(self, name: str, value: Any) -> bool:
        if isinstance(value, OneOf):
            return any(self._has(name, each) for each in value.values)
        if self.valid is None:
            # Its type is anyone's guess, so an application's predicate must not see it.
            return not callable(value) and name in self.written and same(value, self.written[name])
        if is_matcher(value):
            return same(value, self.valid.get(name))
        # Through the tool's own normalisers, so that "01310-100" is "01310100" and a default counts as given.
        other = self._validated({**self.written, name: as_json(value)})
        return same(value, self.valid.get(name)) if other is None else other.get(name) == self.valid.get(name)

    def _validated(self, values: dict[str, Any]) -> dict[str, Any] | None:
        with suppress(Exception):  # The application's validators run here.
            return self.tool.parameters.validate(values) if self.tool else None
        return None


def is_wanted(case: Checked, seen: Seen) -> bool:
    """Whether the case permits this write."""
    if any(map(seen.fits, case.never_calls)):
        return False
    if case.calls is not None:
        return any(map(seen.fits, case.calls))
    return case.executions.get(seen.call.tool, bool(case.state or case.check or case.confirm)) > 0


def pair(expected: list[Expect], calls: list[Seen]) -> dict[int, int]:
    """Each call's expectation, by index. As many as can be are met, the required ones first, in any order."""
    candidates = [[i for i, seen in enumerate(calls) if seen.fits(e) and not seen.differences(e)] for e in expected]
    pairs: dict[int, int] = {}

    def place(index: int, tried: set[int]) -> bool:
        for call in sorted(candidates[index], key=pairs.__contains__):
            if call not in tried:
                tried.add(call)
                if call not in pairs or place(pairs[call], tried):
                    pairs[call] = index
                    return True
        return False

    for index in sorted(range(len(expected)), key=lambda index: expected[index].optional):
        place(index, set())
    return pairs
