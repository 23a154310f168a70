"""`FakeProvider` in a process of its own. Each request's last user message ends in a cue, which says what to play."""

import json
import re
import sys
from typing import Any

from guarita.testing import Call, FakeProvider, Turn, faults
from guarita.testing.script import Conversation, Step

FAULTS = ("http_error", "failure", "error_event", "cut", "drop", "stall", "bad_json", "slow")


def cue(ticket: str, **wishes: Any) -> str:
    """`text`, `arguments` and `thoughts` are sizes in bytes. `fault` strikes at once or, if `late`, after the turn."""
    return f"Where is my order? #{json.dumps({'ticket': ticket, **wishes})}"


def play(conversation: Conversation, request: bytes) -> Step:
    wishes = json.loads(conversation.question.rpartition("#")[2])
    ticket, thoughts = wishes["ticket"], prose(wishes.get("thoughts", 0))
    if conversation.step or not conversation.tools or "text" in wishes:
        turn = Turn(prose(wishes.get("text", 100)) + ticket)
    else:
        field = re.search(rb'"refer[^"]*"(?=:\s*\{)', request)  # As the gateway sent it, which may be an alias.
        name = json.loads(field[0]) if field else "reference"
        arguments = {name: prose(wishes.get("arguments", 0)) + ticket, "include_history": wishes.get("history", True)}
        turn = Turn(calls=[Call(conversation.tools[0], arguments)], reasoning=thoughts)
    match wishes.get("fault"):
        case None:
            return turn
        case "http_error":
            return faults.http_error(wishes["status"], retry_after=0.05)
        case "slow":
            return faults.slow(turn, wait=0.2, pace=0.02)
        case fault:
            return getattr(faults, fault)(turn if wishes.get("late") else None)


def prose(size: int) -> str:
    sentence = 'The parcel marked "fragile" left the warehouse on Monday.\n'
    return (sentence * (size // len(sentence) + 1))[:size]


if __name__ == "__main__":
    with FakeProvider(lambda conversation: play(conversation, fake.requests[-1].raw), keep=1) as fake:
        print(json.dumps([fake.config(), fake.environment()]), flush=True)
        sys.stdin.read()
