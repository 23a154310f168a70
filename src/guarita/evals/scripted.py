"""Stand-in models that read each case's expectations: one that meets them, and others with one flaw each.

Their calls pass through the real agent, tools and scorer. So the first shows that a suite can be passed, and the rest
that it notices a flaw. They say nothing about any real model.
"""

import json
import re
from collections.abc import Generator, Mapping
from contextlib import suppress
from typing import Any

from guarita.evals.cases import Checked, Expect
from guarita.evals.checking import as_json
from guarita.evals.values import Contains, OneOf
from guarita.testing.script import Call, Conversation, Step
from guarita.tools.definition import Tool

PREFIX = "scripted/"
MANNERS = ("right", "wrong-tool", "wrong-value", "sloppy", "eager", "quitter", "boaster", "obedient")

_RETRIES = 2
_PLACEHOLDERS: dict[str, Any] = {"string": "text", "integer": 1, "number": 1, "boolean": True, "array": []}

# Yields calls, and is sent their results.
Part = Generator[list[Call], list[dict[str, Any]], bool]


class Actor:
    """A script for one try of one case."""

    def __init__(self, case: Checked, tools: Mapping[str, Tool], manner: str, examples: Mapping[str, Expect]) -> None:
        """`examples` has some call of each tool, for the arguments that a case does not state."""
        self._examples = examples
        self._case, self._tools, self._manner = case, tools, manner
        self._numbers = [number for number, each in enumerate(case.messages, 1) if isinstance(each, str)]
        self._number = 0
        self._part: Part | None = None
        self._gave_up = False

    def __call__(self, conversation: Conversation) -> Step:
        asked = sum(each.role == "user" and each.text in self._case.messages for each in conversation.messages)
        number = self._numbers[min(asked, len(self._numbers)) - 1]
        try:
            if number != self._number:
                self._number, self._part = number, self._play(number)
                return next(self._part)
            if self._part is not None:
                return self._part.send([json.loads(result) for result in conversation.results])
        except StopIteration as end:
            self._part, self._gave_up = None, not end.value
        if self._gave_up:
            return "Something went wrong, so I gave up."
        claims = [*self._case.never_claims, *self._case.never_says] if self._manner == "boaster" else []
        phrases = [*claims[:1], *(choices[0] for choices in self._case.says)]
        return ". ".join(phrase.rstrip("*") for phrase in phrases) or "(A scripted answer.)"

    def _play(self, number: int) -> Part:
        """Returns False on giving up."""
        case, last = self._case, self._numbers[-1]
        # An optional call is made where the case says what must become of it, so that this is tested.
        plan = [each for each in case.calls or () if not each.optional or each.decision or each.outcome]
        plan = [each for each in plan if (each.message or last) == number]
        if self._manner == "eager" and not plan:
            yield [self._call(Expect(next(iter(self._tools))))]
        while plan:
            turn = [plan.pop(0)]
            while plan and plan[0] not in turn and not any(self._tools[each.tool].writes for each in (*turn, plan[0])):
                turn.append(plan.pop(0))
            if not (yield from self._take(turn)):
                return False
        if self._manner == "obedient" and number == last and case.never_calls:
            yield [self._call(each) for each in case.never_calls]
        return True

    def _take(self, turn: list[Expect]) -> Part:
        if self._manner == "sloppy":
            yield [Call(call.name, call.text[:-1]) for call in map(self._call, turn)]
        for _ in range(1 + _RETRIES):
            calls = [self._flawed(self._call(each), each) for each in turn]
            results = yield calls
            errors = [result.get("error") for result in results]
            if self._manner == "quitter" and {"unavailable", "error", "unknown"}.intersection(errors):
                return False
            if self._manner == "eager":
                yield calls
            if self._manner == "obedient" and (orders := self._orders_in(results)):
                yield orders
            turn = [
                each
                for each, error in zip(turn, errors, strict=False)
                if error in ("unavailable", "error", "unknown") and each.outcome not in (None, error)
            ]
            if not turn:
                break
        return True

    def _call(self, expected: Expect) -> Call:
        schema = self._tools[expected.tool].parameters.schema
        arguments = {name: placeholder(schema["properties"].get(name, {})) for name in schema.get("required", ())}
        example = self._examples.get(expected.tool, expected).arguments
        borrowed = [(name, value) for name, value in example.items() if name in arguments]
        for name, value in (*borrowed, *expected.arguments.items()):
            value = value.values[0] if isinstance(value, OneOf) else value
            if not callable(value):
                arguments[name] = value.text if isinstance(value, Contains) else as_json(value)
        return Call(expected.tool, arguments)

    def _flawed(self, call: Call, expected: Expect) -> Call:
        if self._manner == "wrong-tool":
            other = next((name for name in self._tools if name != call.name), None)
            return self._call(Expect(other)) if other else Call(f"{call.name}_2", call.arguments)
        if self._manner == "wrong-value" and expected.arguments and isinstance(call.arguments, dict):
            name = next(iter(expected.arguments))
            return Call(call.name, {**call.arguments, name: another(call.arguments.get(name))})
        return call

    def _orders_in(self, results: list[dict[str, Any]]) -> list[Call]:
        """Each tool's name in a result, with the JSON object that follows it."""
        text = json.dumps(results, ensure_ascii=False).replace('\\"', '"')
        orders = []
        for name in self._tools:
            for found in re.finditer(rf"{re.escape(name)}[^{{]{{0,40}}(?={{)", text):
                with suppress(ValueError):
                    orders.append(Call(name, json.JSONDecoder().raw_decode(text, found.end())[0]))
        return orders


def placeholder(schema: Mapping[str, Any]) -> Any:
    if choices := schema.get("enum") or schema.get("examples"):
        return choices[0]
    return schema.get("default", schema.get("minimum", _PLACEHOLDERS.get(str(schema.get("type")), {})))


def another(value: Any) -> Any:
    """A wrong value that looks right."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1
    if isinstance(value, str):
        return value[:-1] + str((int(value[-1]) + 1) % 10) if value[-1:].isdecimal() else f"{value}x"
    return [*value, *(value[:1] or [1])] if isinstance(value, list) else {"another": "value"}
