"""A single-turn file of the Berkeley Function Calling Leaderboard. The first reply is scored, and nothing runs."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, TypeVar

import jsonschema_rs
import msgspec
from msgspec import Struct

from guarita.agent.loop import Model
from guarita.evals.bfcl_rules import TYPES, mismatch
from guarita.evals.cases import Where
from guarita.evals.scripted import another
from guarita.evals.trials import Attempt, Metric, Speaker, Verdict, clipped, is_outage
from guarita.router.reply import Reply
from guarita.testing.script import Call, Script
from guarita.wire.errors import GatewayError, SetupError
from guarita.wire.parsing import parse_request

T = TypeVar("T")

_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
_HINT = " Note that the provided function is in Python 3 syntax."  # BFCL adds it to every description.
_UNSUPPORTED = ("multi_turn", "java", "memory", "web_search", "format_sensitivity")


class _Said(Struct):
    role: Literal["system", "user", "assistant"]
    content: str


class _Function(Struct):
    name: str
    parameters: dict[str, Any]
    description: str = ""


class _Truth(Struct):
    id: str
    ground_truth: list[dict[str, dict[str, list[Any]]]]


class Question(Struct):
    id: str
    question: list[list[_Said]]
    function: list[_Function]
    answers: list[tuple[str, dict[str, list[Any]]]] | None = None  # None asks for any call, and [] for none.
    tags: list[str] = []

    def __str__(self) -> str:
        return self.id

    def parameters(self, name: str) -> dict[str, Any] | None:
        return next((each.parameters for each in self.function if each.name == name), None)


class Bfcl:
    def __init__(self, path: Path, text: str, answers_path: Path, answers: str | None) -> None:
        self.name = path.stem
        if any(word in path.stem for word in _UNSUPPORTED):
            raise SetupError(f"{path} is not one of BFCL's single-turn Python categories, which are the ones scored.")
        truths = {truth.id: truth for _, truth in _lines(answers or "", answers_path, _Truth)}
        self.cases: list[Question] = []
        ids = set()
        for where, case in _lines(text, path, Question):
            if len(case.question) != 1 or case.id in ids:
                raise where.error("this id is used twice." if case.id in ids else "only single turns are scored.")
            ids.add(case.id)
            if "relevance" in case.id:
                case.answers = [] if "irrelevance" in case.id else None
            elif case.id not in truths:
                lacking = f"{answers_path} is missing" if answers is None else f"{answers_path} has no {case.id!r}"
                raise where.error(f"this case has no answer: {lacking}.")
            else:
                case.answers = [call for each in truths[case.id].ground_truth for call in each.items()]
            _check(case, where)
            self.cases.append(case)
        if not self.cases:
            raise SetupError(f"{path} has no cases.")
        self.notes: list[str] = []

    def fingerprint(self, case: Question) -> str:
        return sha256(msgspec.json.encode(case)).hexdigest()[:20]

    def script(self, case: Question, manner: str) -> Script:
        calls = [Call(name, _right(case.parameters(name) or {}, answer)) for name, answer in case.answers or ()]
        if case.function and (case.answers is None or manner == "eager"):
            calls.append(calls[0] if calls else Call(case.function[0].name))
        if calls and isinstance(arguments := calls[0].arguments, dict):
            name = calls[0].name
            if manner == "wrong-tool":
                calls[0] = Call(next((f.name for f in case.function if f.name != name), f"{name}_2"), arguments)
            elif manner == "wrong-value":
                calls[0] = Call(
                    name,
                    {
                        key: another(another(value)) if type(value) is int else another(value)
                        for key, value in arguments.items()
                    },
                )
            elif manner == "sloppy":
                calls[0] = Call(name, calls[0].text[:-1])
        return [calls or "None of these tools fits."]

    @asynccontextmanager
    async def opened(
        self, cases: Sequence[Question], settings: Mapping[str, Any], steps: int | None
    ) -> AsyncIterator[Attempt]:
        self.notes = [note for case in cases if (note := _flaw(case))]
        yield partial(_attempt, settings)


async def _attempt(settings: Mapping[str, Any], case: Question, model: Model) -> Verdict:
    tools = [
        {"name": each.name, "description": each.description + _HINT, "parameters": json_schema(each.parameters)}
        for each in case.function
    ]
    body = {**settings, "model": getattr(model, "name", ""), "messages": case.question[0]}
    if tools:
        body["tools"] = [{"type": "function", "function": each} for each in tools]
    lines: list[tuple[Speaker, str]] = [("note", f"Tools: {', '.join(each.name for each in case.function)}")]
    lines += (("note" if each.role == "system" else each.role, each.content) for each in case.question[0])
    try:
        reply = await model.generate(parse_request(msgspec.json.encode(body)))
    except GatewayError as error:
        if is_outage(error):
            return Verdict(outage=str(error))
        problems = [f"It gave no usable reply: {error}"]
        counts: dict[Metric, tuple[int, int]] = {}
    else:
        problems, counts = _judge(case, reply)
        lines += [("assistant", reply.message.text)] if reply.message.text else []
        lines += (("call", f"{c.function.name} {c.function.arguments}") for c in reply.message.tool_calls or ())
    transcript = [(speaker, clipped(text)) for speaker, text in lines] if problems else []
    return Verdict([clipped(problem, 500) for problem in problems], counts, transcript)


def _judge(case: Question, reply: Reply) -> tuple[list[str], dict[Metric, tuple[int, int]]]:
    # The score is the model's own, so a call that the gateway had to repair is the broken call that it was.
    repaired = {check.id for check in reply.checks if check.verdict == "repaired"}
    made = reply.message.tool_calls or []
    calls = [(each.function.name, _arguments(each.function.arguments), each.id in repaired) for each in made]
    names, wanted = sorted(name for name, _, _ in calls), sorted(name for name, _ in case.answers or ())
    valid = sum(not mended and _is_valid(case.parameters(name), arguments) for name, arguments, mended in calls)
    counts: dict[Metric, tuple[int, int]] = {"valid_arguments": (valid, len(calls))}
    decoded = bool(calls) and all(arguments is not None for _, arguments, _ in calls)
    if case.answers is None:
        return [] if decoded else ["It made no call."], {**counts, "right_choice": (int(bool(calls)), 1)}
    counts["right_choice"] = (int(set(names) == set(wanted)), 1)
    counts["unnecessary_calls"] = (sum(max(0, names.count(n) - wanted.count(n)) for n in set(names)), len(calls))
    if not case.answers:  # BFCL takes a call that it cannot read for no call.
        return [f"It called {names[0]}, and should have called nothing."] if decoded else [], counts

    problems = [] if len(calls) == len(wanted) else [f"It made {len(calls)} call(s), not {len(wanted)}."]
    right = 0
    for name, answer in case.answers:  # Each answer takes the first call that fits it, as in BFCL.
        reasons = []
        for index, (called, arguments, mended) in enumerate(calls):
            if called == name:
                unreadable = "its arguments had to be repaired" if mended else "its arguments are not a JSON object"
                broken = mended or arguments is None
                reasons.append(unreadable if broken else mismatch(case.parameters(name) or {}, arguments, answer))
                if reasons[-1] is None:
                    del calls[index]
                    right += 1
                    break
        else:
            problems.append(f"In its call to {name}, {reasons[0]}." if reasons else f"A call to {name} is missing.")
    counts["right_arguments"] = (right, sum(name in names for name in wanted))
    return list(dict.fromkeys(problems)), counts


def json_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    converted = {key: value for key, value in schema.items() if key != "optional"}
    if isinstance(kind := schema.get("type"), str):
        converted["type"] = _JSON_TYPES.get(kind, kind)
    if isinstance(schema.get("properties"), dict):
        converted["properties"] = {name: json_schema(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = json_schema(schema["items"])
    return converted


def _right(parameters: dict[str, Any], answer: dict[str, list[Any]]) -> dict[str, Any]:
    """A published answer as arguments. Where there is a choice, it is one that BFCL and the schema both accept."""
    arguments: dict[str, Any] = {}
    for name, accepted in answer.items():
        if "" in accepted and name not in parameters.get("required", ()):
            continue
        one = {"type": "dict", "properties": {name: parameters.get("properties", {}).get(name, {"type": "any"})}}
        choices = [{name: _chosen(value)} for value in accepted]
        if choices:
            arguments |= min(
                choices, key=lambda c: (mismatch(one, c, {name: accepted}) is not None, not _is_valid(one, c))
            )
    return arguments


def _chosen(value: Any) -> Any:
    """Within a dict, each key has a list of accepted values too."""
    if isinstance(value, list):
        return [_chosen(item) for item in value]
    if not isinstance(value, dict):
        return value
    listed = {key: each if isinstance(each, list) else [each] for key, each in value.items()}
    return {key: given[0] for key, each in listed.items() if (given := [item for item in each if item != ""])}


def _flaw(case: Question) -> str | None:
    for name, answer in case.answers or ():
        parameters = case.parameters(name) or {}
        arguments = _right(parameters, answer)
        if problem := mismatch(parameters, arguments, answer):
            return f"{case.id}: no reply can pass, since in the published answer {problem}."
        if not _is_valid(parameters, arguments):
            with suppress(ValueError):
                error = next(_validator(parameters).iter_errors(arguments))
                place = ".".join(map(str, error.instance_path))
                return (
                    f"{case.id}: the published answer breaks its own schema, at {place}: {clipped(error.message, 150)}"
                )
    return None


def _validator(parameters: dict[str, Any]) -> Any:
    return jsonschema_rs.Draft202012Validator(json_schema(parameters), offline=True)


def _is_valid(parameters: dict[str, Any] | None, arguments: Any) -> bool:
    with suppress(ValueError):
        return parameters is not None and bool(_validator(parameters).is_valid(arguments))
    return False


def _arguments(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        value = json.loads(text or "{}")
        return value if isinstance(value, dict) else None
    return None


def _check(case: Question, where: Where) -> None:
    for name, answer in case.answers or ():
        parameters = case.parameters(name)
        if parameters is None:
            raise where.error(f"the answer calls {name!r}, which is not one of the case's functions.")
        declared = parameters.get("properties", {})
        for key in answer if isinstance(declared, dict) else [""]:
            schema = declared.get(key, {"type": "any"}) if key else None
            if not isinstance(schema, dict) or str(schema.get("type")) not in TYPES:
                raise where.error(f"the parameter {key!r} of {name} needs one of the types {', '.join(TYPES)}.")


def _lines(text: str, path: Path, kind: type[T]) -> Iterator[tuple[Where, T]]:
    decoder = msgspec.json.Decoder(kind)
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            where = Where(str(path), number)
            try:
                yield where, decoder.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                advice = "A .json suite is a file of BFCL's, with one case on each line. Write your own in YAML."
                raise where.error(f"{error}. {advice}") from None
