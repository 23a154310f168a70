"""Work for whoever opens the demo's console: a confirmation that waits, and an effect to settle."""

from decimal import Decimal

from guarita.agent.agent import Agent
from guarita.demo.shop import Shop
from guarita.demo.tools import OPTIONS, TOOLS
from guarita.store.database import Database
from guarita.testing import Call, ScriptedModel, each_question
from guarita.tools.context import Principal


class _CutOff(Shop):
    def cancel(self, order_id: str, *, refund: Decimal, reason: str, key: str) -> None:
        raise ConnectionResetError("The payment service hung up before it answered.")


async def leave_loose_ends(database: Database, tenant: str) -> None:
    """Always scripted, so that it costs nothing and does not depend on what a real model would choose."""
    for customer, order, confirms in (("ana", "1045", False), ("bruno", "2077", True)):
        script = each_question(Call("solicitar_cancelamento", {"pedido_id": order}), "We are checking on it.")
        principal, shop = Principal(customer, tenant=tenant), _CutOff()
        async with Agent(ScriptedModel(script), TOOLS, database=database, **OPTIONS) as agent:
            run = await agent.run(f"Cancel order {order}.", principal=principal, deps=shop)
            if confirms:
                await agent.confirm(run.pending[0].id, principal=principal, deps=shop)
