"""The large request's tools and history, at any size, and the reading of an answer."""

import itertools
import json
from typing import Any

from benchmarks import script
from benchmarks.gateway.bodies import Json, request
from benchmarks.machine import BenchError
from benchmarks.rig.provider import cue
from benchmarks.script import TICKET

_LARGE = request("large", "")
_TOOLS = [json.dumps(tool) for tool in _LARGE["tools"]]
_EXCHANGES = json.dumps(_LARGE["messages"][1:-1])


def tools(count: int, *, new: str = "", strict: bool = False) -> list[Json]:
    """`new` goes into every description, at every depth, so that no cache knows any part of a schema."""
    made = []
    for number, text in enumerate(itertools.islice(itertools.cycle(_TOOLS), count)):
        tool = json.loads(text.replace('"description": "', f'"description": "{new}/{number} ') if new else text)
        tool["function"]["name"] += f"_{number}" if number >= len(_TOOLS) else ""
        tool["function"] |= {"strict": True} if strict else {}
        made.append(tool)
    return made


def history(scale: int) -> list[Json]:
    """About 100 KB with 30 tools, `scale` times over."""
    copies = (
        json.loads(_EXCHANGES.replace("call_", f"c{n}_").replace(f"tool_c{n}_", "tool_call_")) for n in range(scale)
    )
    return [_LARGE["messages"][0], *itertools.chain.from_iterable(copies)]


def asking(model: str, *, before: list[Json] | None = None, wishes: Json | None = None, **fields: Any) -> Json:
    question = {"role": "user", "content": cue(TICKET, **wishes or {})}
    return {"model": model, "max_tokens": 4096, "messages": [*(before or []), question], **fields}


def encode(body: Json, ticket: str | None = None) -> bytes:
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return text.replace(TICKET, ticket or script.new_ticket("wide")).encode()


def chunks(answer: bytes) -> list[Json]:
    """A plain answer is its own only chunk. An event that was cut short is left out."""
    if answer.startswith(b"{"):
        return [json.loads(answer)]
    return [json.loads(event[6:]) for event in answer.split(b"\n\n")[:-1] if event.startswith(b"data: {")]


def checked(parts: list[Json], ticket: str) -> Json:
    """The turn, which must be this ticket's, valid, and given at the first attempt with its reasoning state."""
    said, report = _message(parts), parts[-1].get("guarita", {})
    valid = all(call["verdict"] == "valid" for call in report.get("calls", ()))
    if ticket not in str(said) or not valid or report.get("attempts") != 1 or "lost_reasoning" in str(report):
        raise BenchError(f"the answer was wrong: {str(parts[-1].get('error') or report)[:500]}")
    return said


def _message(parts: list[Json]) -> Json:
    """The assistant's turn as most clients keep it, with no reasoning. The fake makes one call at most."""
    deltas = [choice.get("message") or choice["delta"] for part in parts for choice in part.get("choices", ())]
    said: Json = {"role": "assistant", "content": "".join(delta.get("content") or "" for delta in deltas) or None}
    if calls := [call for delta in deltas for call in delta.get("tool_calls") or ()]:
        function = calls[0]["function"] | {"arguments": "".join(call["function"]["arguments"] for call in calls)}
        said["tool_calls"] = [{"id": calls[0]["id"], "type": "function", "function": function}]
    return said


def with_result(body: Json, said: Json) -> Json:
    """The second turn of an exchange."""
    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": '{"status":"shipped"}'}
    return body | {"messages": [*body["messages"], said, result]}
