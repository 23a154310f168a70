"""What the mock model says, which is also what every answer is checked against. All of it is synthetic.

Each request carries a ticket, such as `tk-small-0000042`. It names the workload to the mock, makes every message of
the request new, and comes back in the answer, so that no cache can help and no answer can stand in for another.
"""

import itertools
import re

TICKET = "@TICKET@"
TICKET_PATTERN = re.compile(rb"tk-([a-z0-9]+)-\d{7}")

SUBJECTS = ("order", "shipment", "invoice", "refund", "return", "payment", "coupon", "booking", "review", "quote")
TOOL = "get_order"
EVENTS = 100  # Text events in a burst or a paced stream.
PACE = 0.005  # Seconds between paced events.
SLOW_PACE = 1.0
STEPS = 20  # Model requests in the long run: 19 tool calls, then the answer.

_SENTENCE = "Your order left our São Paulo warehouse this morning, and the carrier expects to deliver it on Thursday."
_numbers = itertools.count(1)


def new_ticket(workload: str) -> str:
    return f"tk-{workload}-{next(_numbers):07}"


def words(count: int, ticket: str) -> list[str]:
    """An answer in `count` pieces, of which the last is the ticket."""
    return [*(f"{word} " for word in itertools.islice(itertools.cycle(_SENTENCE.split()), count - 1)), ticket]


def arguments(ticket: str, step: int = 0) -> dict[str, object]:
    return {"reference": f"{ticket}/{step}", "include_history": True}


def run_answer(ticket: str) -> list[str]:
    return words(30, ticket)


def run_calls(workload: str) -> int:
    return STEPS - 1 if workload == "steps20" else 1
