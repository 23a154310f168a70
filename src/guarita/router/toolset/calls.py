"""The verdict on one call."""

from typing import Any

from msgspec import Struct

from guarita.router.toolset import exact
from guarita.router.toolset.mismatch import describe
from guarita.router.toolset.places import Places
from guarita.router.toolset.repairs import decode_strings, read_mended
from guarita.router.toolset.schema import Schema
from guarita.router.toolset.translation import Translation
from guarita.router.toolset.watched import Watch, watch
from guarita.wire.changes import Change, Verdict


class Checked(Struct, gc=False):
    verdict: Verdict
    arguments: str  # What the client gets.
    problem: str | None = None  # For the model and the client. It may quote values, so it is never stored.
    changes: tuple[Change, ...] = ()


class Checker:
    """Checks the calls of one tool, made against the schema that an endpoint was shown, against the original."""

    def __init__(self, name: str, schema: Schema, strict: bool, translation: Translation | None) -> None:
        self._name = name
        self._schema = schema
        self._strict = strict
        self._translation = translation
        self._any_root = translation is not None and translation.wrapped

    def check(self, arguments: str, repair: bool) -> Checked:
        if self._schema.light:
            return self._check(arguments, repair)
        current = Watch()
        token = watch.set(current)
        try:
            checked = self._check(arguments, repair)
        finally:
            watch.reset(token)
        if current.unchecked and checked.problem is None:
            checked.changes += (Change("lost_constraint", self._name, "a `pattern` went unchecked in this call"),)
            if self._strict:
                problem = "The arguments have too much text to check against the schema's `pattern`. Send less."
                return Checked("schema_mismatch", checked.arguments, problem)
        return checked

    def _check(self, written: str, repair: bool) -> Checked:
        arguments = written = written if written and not written.isspace() else "{}"
        try:
            if self._translation:
                spelled = exact.read_spelled(written)
                if (restored := self._translation.restore(spelled)) != spelled:
                    arguments = exact.write(restored)
            value = exact.read_arguments(arguments)
        except exact.BadJson as error:
            return (repair and self._repaired(written, is_json=False)) or Checked(
                "bad_json", written, f"The arguments are not valid JSON: {error}."
            )
        if self._fits(value):
            return Checked("valid", arguments)
        return (repair and self._repaired(written, is_json=True)) or Checked(
            "schema_mismatch", arguments, f"The arguments are not valid: {self._mismatch(value, arguments)}."
        )

    def _fits(self, value: Any) -> bool:
        return (type(value) is dict or self._any_root) and self._schema.validator.is_valid(value)

    def _mismatch(self, value: Any, text: str) -> str:
        if type(value) is not dict and not self._any_root:
            return "they must be a JSON object"
        return describe(self._schema, value, len(text), self._translation.aliases if self._translation else {})

    def _repaired(self, text: str, *, is_json: bool) -> Checked | None:
        """A repair counts only if the whole call is then valid."""
        changes: list[Change] = []
        try:
            value = exact.read_spelled(text) if is_json else read_mended(text, self._name, changes)
            if type(value) is str:
                value = exact.read_spelled(value, lenient=True)
                changes.append(Change("repaired_arguments", self._name, "decoded arguments that were encoded twice"))
            if self._translation:
                value = self._translation.restore(value)
            originals = self._translation.originals if self._translation else {}
            value = decode_strings(value, Places(self._schema).root, self._name, originals, changes)
            if not changes:
                return None
            if self._translation:  # What was inside a string has not been restored yet.
                value = self._translation.restore_members(value)
            text = exact.write(value)
            if self._fits(exact.read_arguments(text)):
                return Checked("repaired", text, None, tuple(dict.fromkeys(changes)))
        except exact.BadJson:
            pass
        return None
