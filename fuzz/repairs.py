"""Checking and repairing arguments. An input is a list of pieces of their text, judged again by the `json` module."""

import json
from decimal import Decimal
from random import Random

from jsonschema_rs import Draft202012Validator

from fuzz.mutation import parse
from tests.support.toolsets import fit, obj

ROW = obj([], preço={"type": "number"}, ok={"type": "boolean"})
SCHEMA = obj([], id={"type": "string"}, n={"type": ["integer", "null"], "default": 1}, row=ROW)
SCHEMA["properties"]["rows"] = {"type": "array", "items": ROW, "uniqueItems": True}
JUDGE = Draft202012Validator(SCHEMA, offline=True)
PLAIN, *TRANSLATED = fit(SCHEMA), fit(SCHEMA, "openai", strict=True), fit(SCHEMA, "anthropic")
SEEDS = [
    ["{", '"id":', '"a,}"', ",", '"n":', "12", ",", '"rows":', "[", '{"preço":0.10}', ",", "{}", "]", "}"],
    ["```json", "{", '"id":"a\nb"', ",", '"n":', '"12"', ",", "}", "```"],
    [{"row": '{"preço":"1.500","ok":"true"}', "rows": "[]", "id": None}],
    [json.dumps('{"n":1e2}'), "NaN", "\\u003a", "\\ud800", " "],
]


def unique(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError
    return dict(pairs)


def valid(text):
    try:
        return JUDGE.is_valid(json.loads(text, object_pairs_hook=unique, parse_float=Decimal, parse_constant=int))
    except (ValueError, ArithmeticError, RecursionError):
        return False


def check(data):
    text = "".join(each if type(each) is str else json.dumps(each) for each in parse(data) or ())
    if not text.strip():
        return
    for fitted in (PLAIN, *TRANSLATED):
        checked = fitted.check("t", text, repair=True)
        assert (checked.problem is None) == (checked.verdict in ("valid", "repaired"))
        if checked.problem is None:
            assert valid(checked.arguments)
            again = PLAIN.check("t", checked.arguments, repair=True)
            assert (again.verdict, again.arguments) == ("valid", checked.arguments)

    checked = PLAIN.check("t", text, repair=True)
    if checked.verdict != "repaired":
        assert checked.arguments == text
    if valid(text):  # A stated limit, or half of a surrogate pair, may still make it bad JSON.
        assert checked.verdict in ("valid", "bad_json")
        if start := text.strip()[: Random(data).randrange(len(text.strip()))]:
            assert PLAIN.check("t", start, repair=True).verdict == "bad_json"  # A cut call is never completed.
