"""The built-in text that an end user sees, in English and Portuguese."""

from datetime import UTC, datetime

from guarita.tools.context import Proposal

LANGUAGES = ("en", "pt")

_TEXTS = {
    "confirm": ("Please confirm: {}", "Por favor, confirme: {}"),
    "approval": ("This waits for approval ({role}): {}", "Isto aguarda aprovação ({role}): {}"),
    "run_tool": ("Run {tool} with {arguments}", "Executar {tool} com {arguments}"),
    "amount": ("Amount: {}.", "Valor: {}."),
    "recipient": ("Recipient: {}.", "Destinatário: {}."),
    "already_done": (
        "This was already done on {:%Y-%m-%d at %H:%M} UTC. Confirming does it again.",
        "Isto já foi feito em {:%d/%m/%Y às %H:%M} UTC. Confirmar fará de novo.",
    ),
    "terms_changed": ("The terms have changed.", "As condições mudaram."),
    "decided": ("Your decision was recorded.", "Sua decisão foi registrada."),
    "stopped": ("I could not finish this request.", "Não consegui concluir esta solicitação."),
    "model_unavailable": (
        "The assistant is unavailable right now. Please try again shortly.",
        "O assistente está indisponível no momento. Tente novamente em instantes.",
    ),
    "context_full": (
        "This conversation has grown too long. Please start a new one.",
        "Esta conversa ficou longa demais. Por favor, comece uma nova.",
    ),
    "check_failed": (
        "I could not give you a reliable answer to that.",
        "Não consegui dar uma resposta confiável para isso.",
    ),
    "done": ("This was done: {}", "Isto foi feito: {}"),
    "unsettled": ("This may or may not have been done: {}", "Isto pode ou não ter sido feito: {}"),
}


def base_language(tag: str) -> str:
    return tag.lower().replace("_", "-").partition("-")[0]


def say(language: str, key: str, *values: object, **named: object) -> str:
    return _TEXTS[key][language == "pt"].format(*values, **named)


def describe(language: str, proposal: Proposal) -> str:
    sentences = [proposal.consequence.rstrip(". ") + "."]
    if proposal.amount is not None:
        amount = f"{proposal.amount:,f}"
        if language == "pt":
            amount = amount.translate(str.maketrans(",.", ".,"))
        sentences.append(say(language, "amount", f"{proposal.currency or ''} {amount}".strip()))
    if proposal.recipient:
        sentences.append(say(language, "recipient", proposal.recipient))
    return " ".join(sentences)


def already_done(language: str, when: float) -> str:
    return say(language, "already_done", datetime.fromtimestamp(when, UTC))
