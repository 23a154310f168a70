"""Parameter types for identifiers that people type in more than one way. Each spelling is then the same action."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

_PUNCTUATION = re.compile(r"[\s./-]")


def _check_digit(characters: str, top_weight: int) -> str:
    weighted = ((ord(c) - ord("0")) * (2 + place % (top_weight - 1)) for place, c in enumerate(reversed(characters)))
    return str(-sum(weighted) % 11 % 10)


def _checked(text: str, name: str, form: str, top_weight: int) -> str:
    plain = _PUNCTUATION.sub("", text).upper()
    if (
        not re.fullmatch(form, plain)
        or len(set(plain)) == 1
        or plain[-2:] != _check_digit(plain[:-2], top_weight) + _check_digit(plain[:-1], top_weight)
    ):
        raise ValueError(f"is not a valid {name}. Ask the person to check it")
    return plain


def _cep(text: str) -> str:
    plain = _PUNCTUATION.sub("", text)
    if not re.fullmatch("[0-9]{8}", plain):
        raise ValueError("is not a CEP, which has 8 digits")
    return plain


Cpf = Annotated[
    str,
    AfterValidator(lambda text: _checked(text, "CPF", "[0-9]{11}", 11)),
    Field(description="A CPF, with or without punctuation."),
]
Cnpj = Annotated[
    str,
    AfterValidator(lambda text: _checked(text, "CNPJ", "[0-9A-Z]{12}[0-9]{2}", 9)),
    Field(description="A CNPJ, with or without punctuation."),
]
Cep = Annotated[str, AfterValidator(_cep), Field(description="A Brazilian postal code, with or without its dash.")]
