"""Stand-ins for names that a provider refuses."""

import re
import unicodedata
from collections.abc import Collection, Container
from hashlib import blake2s
from itertools import count

from guarita.wire.errors import invalid


def alias_of(name: str, pattern: str, taken: Container[str]) -> str:
    """A readable name that fits `pattern`.

    It always ends in a digest of the original, so that it stays the same when a look-alike joins the list.
    """
    letters = "".join(c for c in unicodedata.normalize("NFKD", name[:256]) if not unicodedata.combining(c))
    stem = re.sub(r"[^a-zA-Z0-9]+", "_", letters).strip("_")
    if not stem[:1].isalpha():
        stem = f"x{stem}"
    for salt in count():
        digest = blake2s(f"{salt}:{name}".encode(errors="surrogatepass"), digest_size=3).hexdigest()
        shortenings = (f"{stem[:length]}_{digest}" for length in range(min(len(stem), 57), 0, -1))
        alias = next((each for each in shortenings if re.fullmatch(pattern, each)), None)
        if alias is None:
            break
        if alias not in taken:
            return alias
    raise invalid(f"The name {name[:100]!r} cannot be made to fit this model's pattern, {pattern}.", "tools")


def aliases_for(names: Collection[str], pattern: str, reserved: Collection[str] = ()) -> dict[str, str]:
    """An alias for each of `names` that needs one, whatever their order."""
    fits = re.compile(pattern).fullmatch
    aliases = {}
    if refused := [name for name in names if not fits(name) or name in reserved]:
        taken = {*names, *reserved}
        for name in sorted(refused):
            aliases[name] = alias_of(name, pattern, taken)
            taken.add(aliases[name])
    return aliases
