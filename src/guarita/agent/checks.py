"""Checks on the final answer, before anyone sees it."""

import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from guarita.agent.phrases import first_mention, fold
from guarita.tools.context import DefinitionError, Principal
from guarita.tools.definition import Tool
from guarita.tools.digests import digest
from guarita.tools.functions import Threads, is_async
from guarita.tools.pipeline import REDACTED
from guarita.tools.records import Call

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_HIDDEN = re.compile(rb'"(?:%b|\*{10})"' % re.escape(REDACTED).encode())  # The second is pydantic's `SecretStr`.
# Only a negation with nothing but auxiliaries after it: "not yet been confirmed", but not "do not worry confirmed".
_NEGATED = re.compile(
    r"(?:\b(?:not|never|cannot|nao|nunca)|n't)"
    r"(?: +(?:yet|been|be|fully|ainda|foi|foram|esta|estao|sido|ser|pode|havia))* +$"
)


@dataclass(frozen=True)
class Answer:
    text: str
    calls: Sequence[Call]  # Of the whole conversation, oldest first. A result is `call.data`.
    principal: Principal
    deps: Any
    output: Any = None


# Returns None to accept an answer, or a sentence that tells the model what is wrong with it.
Check = Callable[[Answer], str | Awaitable[str | None] | None]

_threads = Threads()


async def apply(function: Callable[[Any], Any], argument: Any) -> Any:
    result = function(argument) if is_async(function) else await _threads.run(partial(function, argument))
    return await result if inspect.isawaitable(result) else result


class Output:
    """A typed final answer. It is asked for in words, which works beside tools on every provider."""

    def __init__(self, kind: Any) -> None:
        try:
            self._adapter: TypeAdapter[Any] = TypeAdapter(kind)
            schema = msgspec.json.encode(self._adapter.json_schema()).decode()
        except PydanticUserError as error:
            raise DefinitionError(f"`output` has no JSON form: {error.message}") from None
        self.instructions = f"Your final answer must be only a JSON value that fits this schema: {schema}"

    def parse(self, text: str) -> tuple[Any, str | None]:
        """The value, or else what is wrong."""
        fenced = _FENCE.fullmatch(text.strip())
        try:
            return self._adapter.validate_json(fenced[1] if fenced else text), None
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}".lstrip(": ") for item in error.errors()[:8])
            return None, f"It must be only JSON that fits the schema. {'; '.join(problems)}."


def never_claim(
    words: Collection[str], *, while_status: Collection[str], tool: Tool | str | None = None, field: str = "status"
) -> Check:
    """Refuses an answer that says any of `words` while a result's `field`, at any depth, is one of `while_status`.

    Case and accents are ignored, a final `*` matches any ending, and a plain denial ("not yet confirmed") passes. A
    later result of the same call replaces an earlier one.
    """
    if isinstance(words, str) or isinstance(while_status, str) or not words or not while_status:
        raise DefinitionError('Give two lists, as in never_claim(["confirmed", "paid"], while_status=["pending"]).')
    name = tool.name if isinstance(tool, Tool) else tool
    phrases, statuses = tuple(words), {fold(status) for status in while_status}

    async def check(answer: Answer) -> str | None:
        if (claim := first_mention(answer.text, phrases, _NEGATED)) is None:
            return None
        relevant = (call for call in answer.calls if call.outcome == "ok" and name in (None, call.tool))
        for call in {_subject(call): call for call in relevant}.values():
            for status in _values(call.data, field):
                if fold(status) in statuses:
                    return f'{call.tool} says that {field} is "{status}", so do not say "{claim.said}".'
        return None

    return check


def _subject(call: Call) -> object:
    """Calls with a hidden argument may differ in it, so none of them replaces another."""
    return id(call) if _HIDDEN.search(msgspec.json.encode(call.arguments)) else (call.tool, digest(call.arguments))


def _values(data: Any, field: str) -> Iterator[str]:
    if isinstance(data, dict):
        if isinstance(data.get(field), str):
            yield data[field]
        data = list(data.values())
    for item in data if isinstance(data, list) else ():
        yield from _values(item, field)
