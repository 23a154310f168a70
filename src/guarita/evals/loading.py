"""A suite from its file."""

from os import PathLike
from pathlib import Path

from guarita.evals.bfcl import Bfcl
from guarita.evals.importing import globals_of
from guarita.evals.suite import Suite
from guarita.evals.yaml_suite import yaml_suite
from guarita.wire.errors import SetupError

MAX_BYTES = 64 * 2**20


def load_suite(source: str | PathLike[str]) -> Suite | Bfcl:
    """YAML, a Python file that makes one `Suite` (or `file.py:name`), or a file of BFCL's."""
    file, colon, name = str(source).rpartition(".py:")
    path = Path(f"{file}.py" if colon else source)
    suffix = path.suffix.lower()
    if suffix not in (".py", ".yaml", ".yml", ".json", ".jsonl"):
        raise SetupError(f"{path} is no suite. Give a .yaml or .py file, a .json file of BFCL's, or the name shop.")
    text = _read(path)
    if suffix == ".py":
        found = {id(v): v for k, v in globals_of(path).items() if isinstance(v, Suite) and (not colon or k == name)}
        if len(found) != 1:
            advice = f"To choose, write {path}:NAME." if found else "Assign one: suite = guarita.evals.Suite(...)."
            raise SetupError(f"{source} must make one Suite, not {len(found)}. {advice}")
        return found.popitem()[1]
    if suffix in (".yaml", ".yml"):
        return yaml_suite(text, path)
    answers = path.parent / "possible_answer" / path.name
    return Bfcl(path, text, answers, _read(answers) if answers.exists() else None)


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SetupError(f"{path} is larger than {MAX_BYTES // 2**20} MB. Split it.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SetupError(
            f"Cannot read {path}: {error.strerror}. Check the path, or try the bundled suite, shop."
        ) from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
