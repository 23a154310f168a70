"""An estimate of tokens that needs no tokenizer: each provider has its own, and its own way to print a schema."""

import re

_PIECE = re.compile(r" ?[A-Z]?[a-zà-ÿ]{1,10}| ?[A-Z]{1,4}|\d{1,3}|\s+| ?[!-/:-@\[-^`{-~]{1,5}|_[a-z]{0,9}|.")


def estimate_tokens(text: bytes) -> int:
    return _PIECE.subn("", text.decode())[1]
