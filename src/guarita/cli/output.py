"""Printing that keeps other people's text as text."""

import re
import sys
from collections.abc import Collection, Iterable, Sequence

# Control characters, and those that reorder a line.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_json(encoded: bytes) -> bytes:
    """The same value. JSON itself escapes only the first 32 control characters."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[str] = ()) -> None:
    """Aligned columns, one line a row and nothing cut, so that the output can be searched and copied."""
    from rich.cells import cell_len

    lines = [list(headers), *([" ".join(printable(str(cell)).split()) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for header, width, cell in zip(headers, widths, line, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if header in right else cell + padding)
        sys.stdout.write("  ".join(cells).rstrip() + "\n")
