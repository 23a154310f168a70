"""Running the user's own Python, with what goes wrong in it reported by file and line."""

import pkgutil
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from guarita.wire.errors import SetupError

_OURS = Path(__file__).parents[1]


def imported(name: str, folder: Path) -> Any:
    """`module:name`, from beside the suite, the working folder or the installed packages."""
    module, colon, attribute = name.partition(":")
    if not colon:
        raise SetupError(f"expected module:name, such as shop.tools:TOOLS, not {name!r}.")
    with _users_code(folder, f"cannot import {name}"):
        return pkgutil.resolve_name(f"{module.removesuffix('.py').replace('/', '.')}:{attribute}")


def globals_of(path: Path) -> dict[str, Any]:
    with _users_code(path.parent, f"Cannot load {path}"):
        return runpy.run_path(str(path), run_name=f"guarita_suite_{path.stem}")


@contextmanager
def _users_code(folder: Path, failure: str) -> Iterator[None]:
    sys.path[:0] = [each for each in dict.fromkeys((str(folder.absolute()), str(Path.cwd()))) if each not in sys.path]
    try:
        with redirect_stdout(sys.stderr):  # Standard output may be promised to JSON.
            yield
    except Exception as error:
        if type(error) is SetupError:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if _is_users(each.filename)]
        place = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
        raise SetupError(f"{failure}: {place}{type(error).__name__}: {error}") from None


def _is_users(file: str) -> bool:
    libraries = (_OURS, Path(pkgutil.__file__).parent)
    return not (file.startswith("<") or "site-packages" in file or any(map(Path(file).is_relative_to, libraries)))
