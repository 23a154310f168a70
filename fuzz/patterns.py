"""Patterns. An input is a text and then the pieces of a pattern, judged again by the validator's default engine."""

import json
import re
import time

from jsonschema_rs import Draft202012Validator

from fuzz.mutation import parse
from guarita.wire.errors import GatewayError
from tests.support.toolsets import fit, obj

MAX_SECONDS = 0.25  # Nearly all of it is the engine's, which instrumentation does not slow.
# A repeat of a repeat, or a space in a count, is not ECMA-262, and each engine reads it in its own way.
UNDEFINED = re.compile(r"[*+?}][{+*]|\{[\d,]*\s")
SEEDS = [
    ["ab-12", "^", "[a-z]", "+", "-", r"\d", "{1,3}", "$"],
    ["a.b@c", "^", r"(?!\.)", "(?=", ".", "*", "@", ")", r"[\w-.@]", "+", r"\Z"],
    ["ação", "(?i)", "(", r"\p{L}", "{1,40}", "|", r"[\s\S]", "{900}", ")", r"\1", "?", r"\b", "[^a]", "{9,}"],
]


def check(data):
    if not (given := parse(data, str)):
        return
    text, source = given[0], "".join(each for each in given[1:] if type(each) is str)
    start = time.thread_time()
    try:
        fitted = fit(obj(a={"pattern": source}))
    except GatewayError:
        return
    checked, _ = (fitted.check("t", json.dumps({"a": text * times}), repair=False) for times in (1, 200))
    assert time.thread_time() - start < MAX_SECONDS
    if checked.changes:  # It was reported as unchecked.
        return
    if r"\b" in source.lower() and not text.isascii():  # The judge takes `ç` for a letter there, and ECMA-262 does not.
        return
    if UNDEFINED.search(source):
        return
    try:
        judge = Draft202012Validator({"pattern": source}, offline=True)
    except ValueError:
        return
    assert (checked.verdict == "valid") == judge.is_valid(text)
