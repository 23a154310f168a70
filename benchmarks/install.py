"""Gives each contender an environment of its own, from its lock file, in a cache outside the checkout."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.machine import BenchError, log, require

ROOT = Path(__file__).parent.parent
LOCKS = ROOT / "benchmarks" / "environments"


def cache() -> Path:
    return Path(os.environ["GUARITA_BENCH_CACHE"])


def harness_program(name: str) -> Path:
    return cache() / "harness" / "bin" / name


def environment(name: str) -> Path:
    """The folder in which `name` is installed, brought up to date."""
    if name == "portkey":
        return cached(name, sorted((LOCKS / name).iterdir()), _npm)
    if name == "guarita":  # The base install, as users get it, but running the checkout's code.
        pins = ROOT / "requirements" / "run.txt"
        return cached(name, [pins, ROOT / "pyproject.toml"], lambda to: _pip(to, "-c", pins, "-e", ROOT))
    if name == "alone":  # The same with PostgreSQL, and what `wide` and `soak` import.
        pins = ROOT / "requirements" / "dev.txt"
        wanted = "-e", f"{ROOT}[postgres]", "httpx", "psutil", "pytest", "trustme"
        return cached(name, [pins, ROOT / "pyproject.toml"], lambda to: _pip(to, "-c", pins, *wanted))
    pins = LOCKS / f"{name}.txt"
    return cached(name, [pins], lambda to: _pip(to, "--no-deps", "-r", pins))


def cached(name: str, inputs: list[Path], install: Callable[[Path], None]) -> Path:
    """A folder that `install` fills, and fills again when an input changes."""
    folder = cache() / name
    stamp = folder / "installed"
    wanted = hashlib.sha256(bytes(ROOT) + b"".join(path.read_bytes() for path in inputs)).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted:
        log(f"Installing {name} into {folder} ...")
        shutil.rmtree(folder, ignore_errors=True)
        try:
            install(folder)
        except subprocess.CalledProcessError as error:
            raise BenchError(f"Could not install {name}; the installer's message is above.") from error
        stamp.write_text(wanted)
    return folder


def _pip(folder: Path, *what: str | Path) -> None:
    uv = [harness_program("uv"), "--quiet", "--system-certs"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", folder, *what], check=True)


def _npm(folder: Path) -> None:
    npm = require("npm")
    shutil.copytree(LOCKS / "portkey", folder)
    subprocess.run(
        [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"], cwd=folder, check=True
    )
