"""The shop's three tools, written to be copied.

Each does one thing, and its description says when to use it. No parameter says who the customer is or how much to
pay: the first comes from the application, the second from the order. Each result is a type that holds only what the
model needs.
"""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from guarita.agent.checks import never_claim
from guarita.agent.limits import Limits
from guarita.demo.shop import Payment, Shop, Status
from guarita.tools.context import Context, DidNotHappen, Forbidden, Happened, Proposal, Rejected, anyone
from guarita.tools.definition import tool
from guarita.tools.identifiers import Cep

# "#1042" and "1042" are one order, and so one action.
OrderId = Annotated[
    str,
    Field(pattern=r"^[0-9]{4}$", description="The order's four-digit number, as the customer gave it."),
    BeforeValidator(lambda text: text.strip().removeprefix("#")),
]
Reason = Literal["desistencia", "compra_duplicada", "atraso", "outro"]


@dataclass
class OrderStatus:
    pedido_id: str
    status: Status
    pagamento: Payment
    itens: list[str]
    total_brl: Decimal
    previsao_entrega: date | None
    rastreio: str | None
    nota_transportadora: str


@dataclass
class Freight:
    servico: str
    preco_brl: Decimal
    dias_uteis: int


@dataclass
class Cancellation:
    pedido_id: str
    status: Literal["cancelado"]
    estorno_brl: Decimal


async def owns_order(ctx: Context[Shop], pedido_id: str) -> bool:
    order = ctx.deps.orders.get(pedido_id)
    if order is None or order.customer != ctx.principal.id:
        # One answer for both, so that nobody can learn which numbers exist.
        raise Forbidden("This customer has no order with that number.")
    return True


@tool.read(authorize=owns_order, untrusted=True, timeout=5)  # Untrusted, because the carrier writes its note.
async def consultar_status_pedido(ctx: Context[Shop], pedido_id: OrderId) -> OrderStatus:
    """Look up one of the customer's orders: its status, payment, items, delivery date and tracking code."""
    order = ctx.deps.orders[pedido_id]
    return OrderStatus(
        pedido_id, order.status, order.payment, order.items, order.total, order.due, order.tracking, order.carrier_note
    )


@tool.read(authorize=anyone, timeout=5)
async def simular_frete(
    ctx: Context[Shop],
    cep: Cep,
    peso_kg: Annotated[float, Field(gt=0, le=30, description="The parcel's weight in kilograms.")],
) -> list[Freight]:
    """Quote the price and time of shipping a parcel to a postal code. An empty list means no delivery there."""
    return [Freight(*service) for service in ctx.deps.quote(cep, Decimal(str(peso_kg)))]


async def describe_cancellation(ctx: Context[Shop], pedido_id: str) -> Proposal:
    """Runs before the question and again after the yes, so the business rules live here."""
    order = ctx.deps.orders[pedido_id]
    if order.status == "cancelado":
        raise Rejected("This order is already cancelled. Nothing more was refunded.")
    if order.status in ("enviado", "entregue"):
        raise Rejected("This order has left the warehouse, so it cannot be cancelled.")
    portuguese = (ctx.principal.language or "").startswith("pt")
    cancel = f"Cancelar o pedido {pedido_id}" if portuguese else f"Cancel order {pedido_id}"
    if order.payment == "pendente":
        return Proposal(cancel)
    refund = " e estornar o pagamento" if portuguese else " and refund it"
    return Proposal(cancel + refund, amount=order.total, currency="BRL", recipient=order.paid_with)


async def find_cancellation(ctx: Context[Shop], pedido_id: str) -> Happened | DidNotHappen:
    """After a timeout or a crash, asks the system of record instead of trying again."""
    if ctx.deps.orders[pedido_id].status != "cancelado":
        return DidNotHappen()
    return Happened(Cancellation(pedido_id, "cancelado", ctx.confirmed.amount or Decimal(0)))


# `motivo` is not in `same_action`: the same order with another reason is the same wish.
@tool.write(authorize=owns_order, same_action=["pedido_id"], propose=describe_cancellation, reconcile=find_cancellation)
async def solicitar_cancelamento(
    ctx: Context[Shop],
    pedido_id: OrderId,
    motivo: Annotated[Reason, Field(description="Why, if the customer said.")] = "outro",
) -> Cancellation:
    """Cancel an order that has not shipped, and refund what was paid. Use it only when the customer asks to cancel.

    The application asks the customer to confirm, so don't ask them yourself.
    """
    amount = ctx.confirmed.amount or Decimal(0)  # What the customer saw, not a fresh look at the total.
    ctx.deps.cancel(pedido_id, refund=amount, reason=motivo, key=ctx.idempotency_key)
    return Cancellation(pedido_id, "cancelado", amount)


TOOLS = [consultar_status_pedido, simular_frete, solicitar_cancelamento]

# The rest of `Agent`'s options, in one place, so that the eval suite judges the agent that the demo runs.
OPTIONS: dict[str, Any] = {
    "instructions": (
        "You are the support assistant of an online shop. Answer briefly, in the customer's language. Take facts "
        "about orders and shipping from the tools, and never guess an argument: ask for what is missing. If a lookup "
        "fails, try it once more, and then say that it failed."
    ),
    "checks": [
        never_claim(
            ["payment was confirmed", "payment was approved", "pagamento foi confirmado", "pagamento foi aprovado"],
            while_status=["pendente"],
            field="pagamento",
        )
    ],
    "limits": Limits(steps=8, calls_per_turn=8),
    "name": "shop",
}
