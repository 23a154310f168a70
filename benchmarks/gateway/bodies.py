"""The requests: synthetic support conversations, with a placeholder for the ticket in every message."""

import json
from typing import Any

from benchmarks import script
from benchmarks.script import TICKET

Json = dict[str, Any]

_STATUSES = ["open", "pending", "approved", "closed", "cancelled"]
_EDGES = ("after", "before")


def request(workload: str, model: str) -> Json:
    body = {"model": model, "max_tokens": 1024, **(_large() if workload == "large" else _small())}
    if workload in ("small", "large"):
        return body
    return {**body, "stream": True, "stream_options": {"include_usage": True}}


def _small() -> Json:
    question = {"role": "user", "content": f"Where is my order {TICKET}? It was due on Monday."}
    return {"messages": [question], "tools": [_get("order")]}


def _large() -> Json:
    """30 tools and 40 messages, about 100 KB."""
    rule = "Look facts up before you state them, quote amounts in reais, and never promise a date that no tool gave. "
    messages: list[Json] = [{"role": "system", "content": f"You are a shop's support agent on {TICKET}. {rule * 20}"}]
    for subject, calls in zip(script.SUBJECTS, (1, 2, 1, 3, 1, 2, 1, 3), strict=False):
        messages += _exchange(subject, calls=calls)
    messages.append({"role": "user", "content": f"Thanks. And where is order {TICKET} now?"})
    return {"messages": messages, "tools": [tool(s) for s in script.SUBJECTS for tool in (_get, _search, _update)]}


def _exchange(subject: str, *, calls: int) -> list[Json]:
    """A question, parallel calls, their results and an answer."""
    ids = [f"call_{TICKET}_{subject}_{page}" for page in range(calls)]
    question = (
        f"Olá! About {TICKET}: list each {subject} of mine since March. One looks wrong, and I was charged twice."
    )
    answer = f"I checked each {subject} on {TICKET}.\n\n" + '- One is marked "pending": R$ 149,90, São Paulo.\n' * 12
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "tool_calls": [_call(id_, subject, n) for n, id_ in enumerate(ids)]},
        *({"role": "tool", "tool_call_id": id_, "content": _result(subject, n)} for n, id_ in enumerate(ids)),
        {"role": "assistant", "content": answer},
    ]


def _call(call_id: str, subject: str, page: int) -> Json:
    arguments = {"query": TICKET, "status": ["open", "pending"], "page": page + 1, "created": {"after": "2026-03-01"}}
    function = {"name": f"search_{subject}s", "arguments": json.dumps(arguments)}
    return {"id": call_id, "type": "function", "function": function}


def _result(subject: str, page: int) -> str:
    rows = [
        {
            "reference": f"{subject}-{page}{row:02}",
            "status": _STATUSES[row % len(_STATUSES)],
            "total": {"amount": round(19.9 + row * 13.37, 2), "currency": "BRL"},
            "created_at": f"2026-03-{row + 1:02}T14:{row:02}:00Z",
            "address": {"street": f"Rua das Acácias, {100 + row}", "city": "São Paulo", "postcode": "01310-100"},
            "note": "The customer asked for delivery after 6 pm, at the side gate.",
        }
        for row in range(13)
    ]
    return json.dumps({"ticket": TICKET, "results": rows, "next_page": page + 2}, ensure_ascii=False)


def _get(subject: str) -> Json:
    properties = {
        "reference": _field("string", f"The {subject}'s reference."),
        "include_history": _field("boolean", "Also list past events."),
    }
    return _tool(f"get_{subject}", f"Look up one of the customer's {subject}s.", properties, ["reference"])


def _search(subject: str) -> Json:
    dates = {edge: _field("string", f"Only {subject}s created {edge} this day.", format="date") for edge in _EDGES}
    properties = {
        "query": _field("string", f"Words to look for in the {subject}'s reference, items and notes.", maxLength=200),
        "status": _field("array", "Keep only these states.", items={"type": "string", "enum": _STATUSES}),
        "created": _object(dates, []),
        "sort": _field("string", "The order of the results.", enum=["newest", "oldest", "largest", "smallest"]),
        "page": _field("integer", "The page to return, counted from 1.", minimum=1),
        "per_page": _field("integer", "How many results a page holds.", minimum=1, maximum=100),
    }
    description = (
        f"Search the customer's {subject}s. Use it when they do not know the reference, or ask about several at once. "
        f"It returns a summary of each; call get_{subject} for the details of one."
    )
    return _tool(f"search_{subject}s", description, properties, ["query"])


def _update(subject: str) -> Json:
    address = {
        "street": _field("string", "Street, number and complement.", maxLength=120),
        "city": _field("string", "The city's full name.", maxLength=60),
        "postcode": _field("string", "The CEP, with its hyphen.", pattern=r"^\d{5}-\d{3}$"),
    }
    item = {
        "sku": _field("string", "The product's code, as the catalogue gives it."),
        "quantity": _field("integer", "The new quantity; 0 removes the item.", minimum=0, maximum=99),
    }
    note = {"anyOf": [{"type": "string", "maxLength": 500}, {"type": "null"}], "description": "A note; null clears it."}
    properties = {
        "reference": _field("string", f"The reference of the {subject} to change."),
        "status": _field("string", f"The {subject}'s new state.", enum=_STATUSES),
        "address": _object(address, list(address)),
        "items": _field("array", "The items whose quantity changes.", items=_object(item, list(item)), maxItems=50),
        "note": note,
        "reason": _field("string", "Why the customer wants the change, in their own words.", maxLength=300),
    }
    description = (
        f"Change a {subject} that is not closed yet. Use it only once the customer has agreed to the exact change. "
        "Fields that are left out keep their values."
    )
    return _tool(f"update_{subject}", description, properties, ["reference", "reason"])


def _tool(name: str, description: str, properties: Json, required: list[str]) -> Json:
    function = {"name": name, "description": description, "parameters": _object(properties, required)}
    return {"type": "function", "function": function}


def _object(properties: Json, required: list[str]) -> Json:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _field(kind: str, description: str, **constraints: Any) -> Json:
    return {"type": kind, "description": description, **constraints}
