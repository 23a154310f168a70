"""The synthetic conversation, and the models, that the conformance tests share."""

import pytest

from guarita.testing import Call, Turn, each_question
from tests.support.gateway import SIX, function, user

STATUS, SHIPPING = "consultar_status_pedido", "simular_frete"
TOOLS = [
    function(STATUS, "Consulta um pedido.", pedido={"type": "string"}),
    function(SHIPPING, "Simula o frete.", cep={"type": "string"}, peso={"type": "number"}),
    function("listar_lojas", "Lista as lojas."),
]
QUESTION = user("Onde está o pedido nº 7, e quanto custa o frete?")
ANSWER = "O pedido já saiu, e o frete é grátis. 📦"
FIRST = [(STATUS, {"pedido": "nº 7"}), (SHIPPING, {"cep": "01310-100", "peso": 1.5})]
SECOND = [("listar_lojas", {})]
SCRIPT = each_question(
    Turn("Vou verificar.", [Call(*call) for call in FIRST], reasoning="São duas consultas."),
    [Call(*call) for call in SECOND],
    ANSWER,
)

# One model for each set of provider rules that differs in how tools, thinking or sampling work.
GENERATIONS = [
    *SIX.values(),
    *("openai/" + name for name in ("gpt-4o", "gpt-5-mini", "gpt-5.4", "gpt-5.6-sol", "gpt-6-astra")),
    *("anthropic/claude-" + name for name in ("opus-4.6", "opus-4.8", "opus-5", "sonnet-5.5", "fable-5.2")),
    *("google/gemini-" + name for name in ("2.5-flash-lite", "3.1-pro-preview", "4-neon")),
    "mistralai/mistral-large-4",
    "qwen/qwen-plus",
]
# Each way of speaking: the six, OpenAI's older API, and a Claude whose thinking is bound to all that came before.
HOSTS = [*SIX.values(), "openai/gpt-4o", "anthropic/claude-opus-5.5"]

every_generation = pytest.mark.parametrize("model", GENERATIONS)
every_host = pytest.mark.parametrize("model", HOSTS)
