"""Reading the calls inside a model's markup."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from guarita.router.toolset import exact
from guarita.router.toolset.fitted import FittedTools
from guarita.router.toolset.places import Place, Places
from guarita.router.toolset.repairs import decoded

MAX_CALLS = 128  # More is a model caught in a loop.


class Syntax:
    def __init__(self, tags: list[str], body_starts: str) -> None:
        self.openers = tuple(f"<{tag}>" for tag in tags)
        self.closers = tuple(f"</{tag}>" for tag in tags)
        self.opener = re.compile("|".join(map(re.escape, self.openers)))
        self.closer = re.compile("|".join(map(re.escape, self.closers)))
        self.body_starts = body_starts


# DeepSeek's bars are full-width ones. Some hosts double them, or turn them into plain ones.
_DSML_TAGS = [f"{bar}DSML{bar}{word}" for bar in ("｜", "｜｜", "|") for word in ("function_calls", "tool_calls")]
SYNTAXES = {"tool_call": Syntax(["tool_call"], "{<"), "dsml": Syntax(_DSML_TAGS, "<")}

_DSML = "[｜|]{1,2}DSML[｜|]{1,2}"
_CALL = re.compile(
    rf'\s*+(?:<function=([^>\n]++)>(.*?)</function>|<{_DSML}invoke name="([^"]++)">(.*?)</{_DSML}invoke>)\s*', re.DOTALL
)
_PARAMETER = re.compile(r"\s*+<parameter=([^>\n]++)>\n?+(.*?)\n?</parameter>\s*", re.DOTALL)
_DSML_PARAMETER = re.compile(
    rf'\s*+<{_DSML}parameter name="([^"]++)" string="(true|false)">(.*?)</{_DSML}parameter>\s*', re.DOTALL
)


class _NotACall(ValueError):
    pass


def read_calls(blocks: list[str], fitted: FittedTools) -> list[tuple[str, str]]:
    """Every call in the blocks if all are valid, and otherwise none: half of a plan may do harm."""
    try:
        found = (call for block in blocks for call in _read_block(block.strip(), fitted))
        calls = list(islice(found, MAX_CALLS + 1))
    except (_NotACall, exact.BadJson):
        return []
    checks = (fitted.check(fitted.original(name), arguments, repair=False) for name, arguments in calls)
    return calls if len(calls) <= MAX_CALLS and all(checked.verdict == "valid" for checked in checks) else []


def _read_block(block: str, fitted: FittedTools) -> Iterator[tuple[str, str]]:
    if block.startswith("{"):
        call = exact.read_spelled(block, lenient=True)
        if type(call.get("name")) is not str or not call.keys() <= {"name", "arguments"}:
            raise _NotACall
        arguments = call.get("arguments", {})
        yield call["name"], arguments if type(arguments) is str else exact.write(arguments)
        return
    for found in _tiles(_CALL, block):
        yield (found[1], _read_xml(found[1], found[2], fitted)) if found[1] else (found[3], _read_dsml(found[4]))


def _read_dsml(body: str) -> str:
    found = _tiles(_DSML_PARAMETER, body)
    return _object(
        [(each[1], each[3] if each[2] == "true" else exact.read_spelled(each[3], lenient=True)) for each in found]
    )


def _read_xml(alias: str, body: str, fitted: FittedTools) -> str:
    """Qwen's XML writes strings bare and the rest as JSON, so only the schema tells which a value is."""
    name = fitted.original(alias)
    if name not in fitted.definitions:
        raise _NotACall
    root = Places(fitted.definitions[name].schema).root
    translation = fitted.forms[name].translation
    originals = translation.originals if translation else {}
    return _object(
        [
            (each[1], _typed(each[2], root if fitted.wraps(name) else root.member(originals.get(each[1], each[1]))))
            for each in _tiles(_PARAMETER, body)
        ]
    )


def _typed(text: str, place: Place) -> Any:
    # Its chat template prints past arguments as Python does, and the model follows suit.
    found = decoded({"True": "true", "False": "false", "None": "null"}.get(text, text), place)
    if found and "string" in place.kinds:
        raise _NotACall  # It has two readings.
    return found[0] if found else text


def _object(members: list[tuple[str, Any]]) -> str:
    if len(unique := dict(members)) < len(members):
        raise _NotACall
    return exact.write(unique)


def _tiles(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Matches that cover all of `text`."""
    at, text = 0, text.strip()
    while at < len(text):
        if not (found := pattern.match(text, at)):
            raise _NotACall
        yield found
        at = found.end()
