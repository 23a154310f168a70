"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def _check_limit(_: object, limit: int) -> None:
    if not 0 < limit <= 100_000:
        raise ValueError("It must be from 1 to 100000.")


Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
ConfigFile = Annotated[Path | None, Parameter(help="The configuration file. Without it, ./guarita.toml if it exists.")]
Url = Annotated[str | None, Parameter(help="The URL given to `Agent(database=...)`. It overrides the configuration.")]
Json = Annotated[Flag, Parameter(name="--json", help="Print JSON.")]
Limit = Annotated[int, Parameter(help="The most to list.", validator=_check_limit)]
