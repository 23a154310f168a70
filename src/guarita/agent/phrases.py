"""Finding a phrase in what a model wrote, for answer checks and for evals."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple


class Mention(NamedTuple):
    phrase: str
    said: str  # Folded, with the ending that a `*` stood for.


def fold(text: str) -> str:
    """Without case, accents, Markdown's bold or runs of spaces."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(text.casefold().replace("’", "'").replace("**", "").split())


def first_mention(text: str, phrases: Iterable[str], denial: re.Pattern[str] | None = None) -> Mention | None:
    """The first phrase that stands in the text as whole words. A final `*` matches any ending.

    One is passed over where `denial` is found in the folded text just before it.
    """
    # Line breaks stay, so that a "not yet" which ends one line does not deny the next.
    text = "\n".join(filter(None, map(fold, text.splitlines())))
    for phrase in phrases:
        for found in _pattern(phrase).finditer(text):
            if not (denial and denial.search(text[max(0, found.start() - 100) : found.start()])):
                return Mention(phrase, found[0])
    return None


@lru_cache(4096)
def _pattern(phrase: str) -> re.Pattern[str]:
    words = fold(phrase).rstrip("*")
    start = r"(?<!\w)" * words[:1].isalnum()
    end = r"\w*" if phrase.endswith("*") else r"(?!\w)" * words[-1:].isalnum()
    # A number is whole too: 50 is not in 10.50 or 50.25, though it is in 50.00.
    start += r"(?<!\d[.,])" * words[:1].isdigit()
    end += r"(?![.,]0*[1-9]|[.,]000\b)" * (words[-1:].isdigit() and not phrase.endswith("*"))
    return re.compile(start + r"\s".join(map(re.escape, words.split(" "))) + end)
