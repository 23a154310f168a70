"""Reading the calls in a model's reply, given as SDK objects or dicts."""

import json
from typing import Any

from guarita.tools.calls import ProposedCall
from guarita.tools.pipeline import Pipeline, may_be_cut


def proposed_calls(pipeline: Pipeline, reply: Any) -> list[ProposedCall]:
    choice = choices[0] if (choices := member(reply, "choices")) else reply
    message = member(choice, "message") or choice
    calls = message if isinstance(message, list | tuple | None) else member(message, "tool_calls")
    if calls is None and message is not None and member(message, "role") is None:
        raise TypeError("`run` takes a chat completion, one of its choices, its message or the message's `tool_calls`.")
    proposed = []
    for place, call in enumerate(calls or (), 1):
        function = member(call, "function")
        given = member(function, "arguments")
        if not isinstance(given, str):  # Some hosts send the object itself. NaN must still be there to be refused.
            given = "" if given is None else json.dumps(given)
        record = pipeline.new_record(str(member(call, "id") or ""), str(member(function, "name") or ""))
        cut = may_be_cut(member(choice, "finish_reason"), given, last=place == len(calls or ()))
        proposed.append(ProposedCall(record, given, cut))
    return proposed


def member(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else getattr(holder, name, None)
