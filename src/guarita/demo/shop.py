"""The shop's own systems: orders, freight and refunds. They know nothing of models. All the data is synthetic."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal

Status = Literal["aguardando_pagamento", "em_separacao", "enviado", "entregue", "cancelado"]
Payment = Literal["pendente", "aprovado", "estornado", "cancelado"]

_NO_DELIVERY = "53990"  # Fernando de Noronha.


@dataclass
class Order:
    customer: str
    items: list[str]
    total: Decimal
    paid_with: str
    status: Status = "em_separacao"
    payment: Payment = "aprovado"
    due: date | None = None
    tracking: str | None = None
    carrier_note: str = ""  # Written by someone outside the shop.


@dataclass(frozen=True)
class Refund:
    order: str
    amount: Decimal
    reason: str
    key: str


class Shop:
    def __init__(self) -> None:
        visa, due = "Visa 4242", date(2027, 1, 12)
        self.orders = {
            "1041": Order("ana", ["Cafeteira"], Decimal("189.90"), visa, "enviado", due=due, tracking="BR481516234"),
            "1042": Order("ana", ["Fone de ouvido"], Decimal("349.90"), visa),
            "1043": Order("ana", ["Luminária"], Decimal("129.00"), "boleto", "aguardando_pagamento", "pendente"),
            "1044": Order("ana", ["Mochila"], Decimal("219.50"), visa, "entregue", tracking="BR271828182"),
            "1045": Order("ana", ["Caneca", "Moedor"], Decimal("97.40"), visa),
            "2077": Order("bruno", ["Violino"], Decimal("1480.00"), "Mastercard 5100"),
            "2078": Order("bruno", ["Partitura"], Decimal("64.00"), "Pix", "enviado", tracking="BR314159265"),
        }
        self.refunds: list[Refund] = []

    @property
    def refund_count(self) -> int:
        return len(self.refunds)

    @property
    def refunded(self) -> Decimal:
        return sum((refund.amount for refund in self.refunds), Decimal(0))

    def quote(self, cep: str, kilograms: Decimal) -> list[tuple[str, Decimal, int]]:
        """Each service that reaches a postal code, with its price and its working days."""
        if cep.startswith(_NO_DELIVERY):
            return []
        zone = int(cep[0])
        price = (Decimal("14.90") + 2 * zone + 3 * kilograms).quantize(Decimal("0.01"))
        return [("PAC", price, 5 + zone), ("SEDEX", 2 * price, 1 + zone // 3)]

    def cancel(self, order_id: str, *, refund: Decimal, reason: str, key: str) -> None:
        """Pays every time that it is called. A real payment service would use `key` to drop a repeat; this one
        doesn't, so that counting its refunds tests the runtime."""
        order = self.orders[order_id]
        order.status, order.payment = "cancelado", "estornado" if refund else "cancelado"
        if refund:
            self.refunds.append(Refund(order_id, refund, reason, key))
