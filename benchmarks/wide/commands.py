"""Wall time of each command, on a ledger of 100,000 rows and on one of a million."""

import json
import subprocess
import time
from functools import partial
from pathlib import Path

from benchmarks import console
from benchmarks.install import ROOT, cached
from benchmarks.machine import SUBJECT_CORE, BenchError, bare_environment, require
from benchmarks.rig import GUARITA, MODELS, Site, bodies, site
from benchmarks.wide import SCALES, Survey, growth
from guarita.store.database import Database

ON_THE_LEDGER = (
    "usage",
    "usage --by day,key,model --csv",
    "usage --by day,key,model --since 7d",
    "keys list",
    "keys update app-1 --budget 20000",
    "runs",
    "runs --status stopped",
    "runs --principal person-7",
    "runs show {runs}",
    "effects",
    "effects --state failed",
    "effects show {effects}",
    "db backup {new}",
)
ON_THEIR_OWN = (
    "--help",
    "--version",
    "models",
    f"models {MODELS['Anthropic']}",
    "keys create app",
    "keys revoke bench",
    "keys admin",
    "demo",
    "eval shop --model scripted/right",
)


def measure(survey: Survey) -> None:
    with site(survey.fake) as at:
        for scale in SCALES:
            (at.folder / f"tools-{scale}.json").write_text(json.dumps(bodies.tools(12 * scale)), encoding="utf-8")
        cells = {line: partial(growth, partial(_on_ledger, at, line)) for line in ON_THE_LEDGER}
        cells["check tools.json"] = partial(growth, lambda scale: _time(at, f"check tools-{scale}.json"))
        cells |= {line: lambda line=line: f"{_time(at, line) * 1e3:,.0f}" for line in ON_THEIR_OWN}
        rows = [[f"`guarita {line}`", survey.cell(f"guarita {line}", cell)] for line, cell in cells.items()]
    survey.add("Commands: wall ms, with 100,000 / 1,000,000 ledger rows, or 12 / 120 tools", ["Command", "ms"], rows)


def _on_ledger(at: Site, line: str, scale: int) -> float:
    def seed(folder: Path) -> None:
        folder.mkdir()
        url = f"sqlite:///{folder}/guarita.db"
        (folder / "guarita.toml").write_text(f"database = {json.dumps(url)}\n", encoding="utf-8")
        with Database(url) as db:
            db.migrate()
            console.seed(db, console.priced_endpoints(at.config)[:20], rows=100_000 * scale, runs=20_000 * scale)

    migrations = sorted((ROOT / "src/guarita/store/migrations/versions").glob("*.py"))
    config = ["--config", str(cached(f"ledger-{scale}", migrations, seed) / "guarita.toml")]
    for kind in ("runs", "effects"):
        if f"{{{kind}}}" in line:
            line = line.format_map({kind: json.loads(_run(at, [kind, "--json", *config]))[kind][0]["id"]})
    return _time(at, line, *config)


def _time(at: Site, line: str, *more: str) -> float:
    """The better of two, since the first may have to read its files from the disk."""
    times, new = [], at.folder / "new"
    for _ in range(1 if "revoke" in line else 2):
        began = time.perf_counter()
        _run(at, [*(word.format(new=new) for word in line.split()), *more])
        times.append(time.perf_counter() - began)
        new.unlink(missing_ok=True)
    return min(times)


def _run(at: Site, words: list[str]) -> str:
    command = [require("taskset"), "-c", str(SUBJECT_CORE), GUARITA, *words]
    done = subprocess.run(command, cwd=at.folder, env=bare_environment(at.folder, {}), capture_output=True, text=True)
    if done.returncode:
        raise BenchError(f"it exited with {done.returncode}: {done.stderr[-300:]}")
    return done.stdout
