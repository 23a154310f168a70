"""The tries of an unfinished eval, on disk as each one ends, so that none is paid for twice."""

import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from guarita.evals.trials import Trial
from guarita.wire.errors import SetupError

_KEPT = 30 * 86_400


class Progress:
    """Each start has a file of its own, so forgetting `--resume` overwrites nothing."""

    def __init__(self, identity: object, *, resume: bool) -> None:
        folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "guarita", "evals")
        key = sha256(ascii(identity).encode()).hexdigest()[:16]
        self.earlier: list[Trial] = []
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            for old in folder.glob("*.jsonl"):
                with suppress(FileNotFoundError):
                    if old.stat().st_mtime < time.time() - _KEPT:
                        old.unlink()
            self.unfinished = sorted(folder.glob(f"{key}-*.jsonl"))
            if resume and not self.unfinished:
                raise SetupError("There is no unfinished eval of these cases with these models. Leave out --resume.")
            self._path = folder / f"{key}-{time.time_ns()}.jsonl"
            for line in (line for file in self.unfinished if resume for line in file.read_bytes().splitlines()):
                with suppress(msgspec.DecodeError):  # The line that was being written when the process died.
                    self.earlier.append(msgspec.json.decode(line, type=Trial))
            self._file = self._path.open("ab", buffering=0)
        except OSError as error:
            raise SetupError(f"Cannot keep progress in {folder}: {error.strerror}. Set XDG_STATE_HOME.") from None

    def add(self, trial: Trial) -> None:
        self._file.write(b"\n" + msgspec.json.encode(trial))

    def close(self) -> None:
        empty = not self._file.tell()
        self._file.close()
        if empty:
            self._path.unlink(missing_ok=True)

    def forget(self) -> None:
        for path in (self._path, *self.unfinished):
            path.unlink(missing_ok=True)
