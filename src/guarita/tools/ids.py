"""The ids of flows and calls."""

import secrets
import time

from guarita.tools.context import Principal, check_id, checked
from guarita.tools.digests import exact_digest


def flow_id(principal: Principal, request_id: str | None) -> str:
    """Derived, not looked up, so a retried request finds its effects even after its run is erased."""
    checked(principal)
    if request_id is None:
        return f"run_{time.time_ns() >> 24:010x}{secrets.token_hex(11)}"  # In order of time, which suits an index.
    check_id("`request_id`", request_id)
    return f"run_{exact_digest(principal.tenant, principal.id, request_id)}"


def new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"
