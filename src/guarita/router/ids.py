"""The ids that the gateway makes.

A call's id is `call_`, a mark, four digits for the endpoint, a random part shared by its turn, and the call's number.
The mark says whether reasoning state was saved for the turn, so other ids cost no look-up. The endpoint's digits let
any worker keep the conversation where it is.
"""

import os
import time
import zlib

from guarita.catalog.models import Endpoint

_TURN_LENGTH = 26


def generation_id() -> str:
    """Ordered by time, so that the ledger's index grows at one end."""
    return f"gen-{time.time_ns() // 1000:014x}{os.urandom(8).hex()}"


def endpoint_digits(endpoint: Endpoint) -> str:
    return f"{zlib.crc32(endpoint.tag.encode()) & 0xFFFF:04x}"


def new_turn(endpoint: Endpoint, *, saved: bool) -> str:
    return f"call_{'r' if saved else 'x'}{endpoint_digits(endpoint)}{os.urandom(8).hex()}"


def saved_turn(call_id: str) -> str | None:
    """The turn of a call whose reasoning state may have been saved."""
    return call_id[:_TURN_LENGTH] if call_id.startswith("call_r") and len(call_id) > _TURN_LENGTH else None


def had_no_state(call_id: str, endpoint: Endpoint) -> bool:
    """Whether this endpoint made the call in a turn without reasoning."""
    return call_id.startswith(f"call_x{endpoint_digits(endpoint)}")


def issuer_digits(call_id: str) -> str | None:
    return call_id[6:10] if call_id.startswith(("call_r", "call_x")) and len(call_id) > _TURN_LENGTH else None
