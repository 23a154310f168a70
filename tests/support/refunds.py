"""A synthetic shop whose refunds are counted, for the runtime's tests. It never deduplicates."""

import json
from collections import defaultdict
from decimal import Decimal

import pytest

from guarita import Context, NotFound, Principal, Proposal, tool

ANA = Principal("ana", tenant="shop")
BOB = Principal("bob", tenant="shop")


class Shop:
    def __init__(self):
        self.owners = {"1": "ana", "2": "ana", "3": "ana", "9": "bob"}
        self.totals = defaultdict(lambda: Decimal("50.00"))
        self.refunds = []
        self.keys = []
        self.lookups = []


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'guarita.db'}"


def owns(ctx, order_id):
    if order_id not in ctx.deps.owners:
        raise NotFound("No such order.")
    return ctx.deps.owners[order_id] == ctx.principal.id


def describe(ctx, order_id):
    return Proposal(f"Refund order {order_id}", amount=ctx.deps.totals[order_id], currency="BRL", recipient="card 4242")


@tool.read(authorize=owns)
async def status(ctx: Context[Shop], order_id: str) -> dict[str, str]:
    """Look up an order."""
    ctx.deps.lookups.append(order_id)
    return {"order": order_id, "status": "pending"}


def refund_tool(**options):
    @tool.write(**{"authorize": owns, "same_action": ["order_id"], "propose": describe, **options})
    async def refund(ctx: Context[Shop], order_id: str, note: str = "") -> dict[str, str]:
        """Refund an order."""
        ctx.deps.refunds.append((order_id, ctx.terms and ctx.confirmed.amount))
        ctx.deps.keys.append(ctx.idempotency_key)
        return {"refunded": order_id}

    return refund


refund = refund_tool()


def calls(*pairs):
    """An assistant message's `tool_calls`, from names and arguments."""
    return [
        {
            "id": f"call_{n}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for n, (name, given) in enumerate(pairs)
    ]


def assert_valid_history(messages):
    """Each call is followed at once by its own result, and no result stands alone."""
    owed = []
    for message in messages:
        if message.role == "tool":
            assert owed and message.tool_call_id == owed.pop(0)
            assert "ok" in json.loads(message.content)
        else:
            assert not owed
            owed = [call.id for call in message.tool_calls or ()]
    assert not owed
