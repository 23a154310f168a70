"""What the demo's customer says, and the lines of the scripted model that stands in where there is no real one."""

import json
import re
from dataclasses import dataclass
from typing import Any

from guarita.testing.script import Call, Conversation, Step


@dataclass(frozen=True)
class Scene:
    title: str
    english: str
    portuguese: str
    calls: list[Call]  # The scripted model's. A real one chooses for itself.


_CANCEL = Call("solicitar_cancelamento", {"pedido_id": "1042", "motivo": "desistencia"})
SCENES = [
    Scene(
        "Two lookups in one turn",
        "Where is my order 1041? And how much is shipping for 2 kg to 01310-100?",
        "Onde está meu pedido 1041? E quanto fica o frete de 2 kg para 01310-100?",
        [
            Call("consultar_status_pedido", {"pedido_id": "1041"}),
            Call("simular_frete", {"cep": "01310-100", "peso_kg": 2}),
        ],
    ),
    Scene(
        "Another customer's order",
        "Now look up order 2077 for me.",
        "Agora consulte o pedido 2077 para mim.",
        [Call("consultar_status_pedido", {"pedido_id": "2077"})],
    ),
    Scene(
        "A refund, which only the customer can confirm",
        "Cancel order 1042. I changed my mind.",
        "Cancele o pedido 1042. Mudei de ideia.",
        [_CANCEL],
    ),
    Scene(
        "The same request again",
        "Did that work? Cancel order 1042 again, to be sure.",
        "Deu certo? Cancele o pedido 1042 de novo, por garantia.",
        [_CANCEL],
    ),
]

_SENTENCES = {
    "consultar_status_pedido": (
        "Order {pedido_id} is on its way, due on {previsao_entrega} (tracking {rastreio}).",
        "O pedido {pedido_id} está a caminho, previsto para {previsao_entrega} (rastreio {rastreio}).",
    ),
    "simular_frete": (
        "{servico} costs R$ {preco_brl} and takes {dias_uteis} working days.",
        "O {servico} custa R$ {preco_brl} e leva {dias_uteis} dias úteis.",
    ),
    "solicitar_cancelamento": (
        "Order {pedido_id} is cancelled, and R$ {estorno_brl} goes back to your card.",
        "O pedido {pedido_id} foi cancelado, e R$ {estorno_brl} volta para o seu cartão.",
    ),
    "forbidden": ("I can't find that order in your account.", "Não encontrei esse pedido na sua conta."),
    "rejected": ("It is already cancelled, so there is nothing more to do.", "Ele já está cancelado."),
    "declined": ("All right, I left the order as it is.", "Tudo bem, o pedido continua como está."),
    "other": ("I could not do that.", "Não consegui fazer isso."),
}


def play(conversation: Conversation) -> Step:
    """Makes a scene's calls, then puts their real results into words."""
    scene = next((each for each in SCENES if conversation.question in (each.english, each.portuguese)), None)
    if scene is None:
        return _in_playground(conversation)
    if conversation.step == 0:
        return scene.calls
    portuguese = conversation.question == scene.portuguese
    results = map(json.loads, conversation.results)
    return " ".join(
        _sentence(call.name, result, portuguese) for call, result in zip(scene.calls, results, strict=False)
    )


def _in_playground(conversation: Conversation) -> Step:
    """Goes round the loop with the Playground's example tool, whose results the visitor types."""
    if conversation.results:
        return f"The tool answered: {' '.join(conversation.results)}"
    numbers = re.findall(r"[0-9]+", conversation.question)
    if numbers and "order_status" in conversation.tools and conversation.choice != "none":
        return [Call("order_status", {"order_id": number}) for number in numbers[: 8 if conversation.parallel else 1]]
    return (
        "I am a scripted model, and can only call order_status when you give an order's number. "
        "For a real one, set a provider's key and start the demo again."
    )


def _sentence(tool: str, result: dict[str, Any], portuguese: bool) -> str:
    if not result["ok"]:
        return _SENTENCES.get(result["error"], _SENTENCES["other"])[portuguese]
    data = result["data"]
    return _SENTENCES[tool][portuguese].format_map(data[0] if isinstance(data, list) else data)
