"""`guarita eval`."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bar

from guarita.cli import INTERRUPTED
from guarita.cli.options import Flag
from guarita.cli.output import print_table, printable, printable_json
from guarita.demo import SUITE
from guarita.evals.gate import objections, read_baseline
from guarita.evals.junit import junit as as_junit
from guarita.evals.loading import load_suite
from guarita.evals.progress import Progress
from guarita.evals.report import Report
from guarita.evals.runner import Evaluation
from guarita.evals.scripted import PREFIX
from guarita.evals.trials import Trial
from guarita.wire.errors import SetupError
from guarita.wire.money import rounded_usd

Several = Annotated[list[str] | None, Parameter(negative="")]
_POSITIVE = Parameter(validator=validators.Number(gte=1, lte=1_000_000))

BELOW_THE_BAR, UNFINISHED = 1, 3
_SHOWN = 5  # Failures of each model, and notes. The report has them all.


def command(
    suite: str,
    /,
    *,
    model: Several = None,
    config: Path | None = None,
    case: Several = None,
    limit: Annotated[int | None, _POSITIVE] = None,
    repeat: Annotated[int, _POSITIVE] = 1,
    concurrency: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=128))] = 4,
    max_cost: float | None = None,
    max_tokens: Annotated[int | None, _POSITIVE] = None,
    max_steps: Annotated[int | None, _POSITIVE] = None,
    temperature: Annotated[float | None, Parameter(validator=validators.Number(gte=0, lte=2))] = None,
    resume: Flag = False,
    as_json: Annotated[Flag, Parameter(name="--json")] = False,
    html: Path | None = None,
    junit: Path | None = None,
    save: Path | None = None,
    min_success: float | None = None,
    baseline: Path | None = None,
    allow_noise: Flag = False,
) -> None:
    """Judge models on a suite of cases, by what really happened.

    To see it work with no key: guarita eval shop --model scripted/right --model scripted/wrong-value

    Parameters
    ----------
    suite
        A YAML or Python suite, a single-turn file of BFCL's, or shop for the bundled one.
    model
        A model's id. May be repeated. scripted/right and its flawed kin need no key.
    config
        The configuration file. The default is ./guarita.toml, if there is one.
    case
        Only the cases with this id or tag, in which * matches anything. May be repeated.
    limit
        Only the first so many cases.
    repeat
        Tries of each case.
    concurrency
        Tries under way at once.
    max_cost
        Stop at this many US dollars, for all the models together. It is passed by one request at most.
    max_tokens
        The most that a model may write in one reply.
    max_steps
        The most requests to the model for one message.
    temperature
        In place of the suite's, or the model's default.
    resume
        Go on with the unfinished eval of this suite and these models.
    as_json
        Print the report as JSON, and nothing else.
    html
        Write the report to this file, with a chart and every failed transcript.
    junit
        Write JUnit XML to this file, or - for standard output.
    save
        Write the JSON to this file, for a later --baseline.
    min_success
        Exit with status 1 if a model's task success is below this share, such as 0.9.
    baseline
        Exit with status 1 if a model does worse than in this saved report.
    allow_noise
        Against the baseline, pass a drop that cannot be told from noise.
    """
    if not model:
        raise SetupError("Name a model with --model. With no key, try --model scripted/right.")
    if max_cost is not None and not 0 < max_cost < 1e9:
        raise SetupError("--max-cost is a positive number of US dollars, such as 2.50.")
    if min_success is not None and not 0 <= min_success <= 1:
        raise SetupError("--min-success is a share from 0 to 1. For 90%, write 0.9.")
    xml_out = str(junit) == "-"
    if xml_out and as_json:
        raise SetupError("Only one of --json and --junit - can have standard output. Give --junit a file.")
    source = SUITE if suite == "shop" else Path(suite)
    _check_outputs([html, save, None if xml_out else junit], [source, config])
    _check_outputs([html, None if xml_out else junit], [baseline])
    loaded = load_suite(source)
    cases = _chosen(loaded.cases, case)[:limit]
    settings = {"max_tokens": max_tokens, "temperature": temperature}
    evaluation = Evaluation(
        loaded,
        model,
        config=config,
        cases=cases,
        repeat=repeat,
        concurrency=concurrency,
        max_cost=None if max_cost is None else Decimal(str(max_cost)),
        settings={name: value for name, value in settings.items() if value is not None},
        max_steps=max_steps,
    )
    earlier = read_baseline(baseline, model, [each.id for each in cases]) if baseline else None
    progress = _progress(evaluation, [str(source.absolute()), sorted(evaluation.models), case, limit], resume)
    interrupted = _run(evaluation, progress)

    report = evaluation.report()
    gated = min_success is not None or baseline is not None
    report.gate = list(objections(report, min_success, earlier, allow_noise=allow_noise)) if gated else []
    if not report.complete:
        higher = " and a higher --max-cost" * evaluation.purse.is_empty
        report.notes.append(f"Not every try was scored. To go on, run the same command with --resume{higher}.")
    try:
        if as_json or xml_out:
            sys.stdout.buffer.write((printable_json(report.json()) if as_json else as_junit(report)) + b"\n")
            for line in (*report.notes[:_SHOWN], *report.gate):
                print(printable(line), file=sys.stderr)
        else:
            _print(report, html)
    finally:  # The files were paid for, so a `| head` must not lose them.
        _write(html, lambda: _page(report))
        _write(None if xml_out else junit, lambda: as_junit(report))
        if save and save.exists() and not report.complete:
            print(f"{save} was left as it is, because this eval is unfinished.", file=sys.stderr)
        elif save and baseline and report.gate and save.resolve() == baseline.resolve():
            print(f"{save} was left as it is, because it is the baseline and this eval failed.", file=sys.stderr)
        else:
            _write(save, report.json)
        if progress and report.complete:
            progress.forget()
    unfinished = any(score.not_run or not score.metrics["success"].of for score in report.models)
    if interrupted or report.gate or unfinished or (gated and not report.complete):
        sys.exit(INTERRUPTED if interrupted else BELOW_THE_BAR if report.gate else UNFINISHED)


def _chosen(cases: Sequence[Any], patterns: list[str] | None) -> Sequence[Any]:
    chosen = set()
    for pattern in patterns or ():
        found = {
            each.id for each in cases if any(n == pattern or fnmatchcase(n, pattern) for n in (each.id, *each.tags))
        }
        if not found:
            raise SetupError(f"No case has the id or tag {pattern!r}. The first case is {cases[0].id!r}.")
        chosen |= found
    return [each for each in cases if each.id in chosen] if patterns else cases


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise SetupError(f"{path} is given twice, and would be overwritten. Choose another name.")
        taken.add(path.resolve())
        existing = next(each for each in (path, *path.absolute().parents) if each.exists())
        if existing.is_dir() == (existing == path) or not os.access(existing, os.W_OK):
            raise SetupError(f"Cannot write {path}. Name a file in a folder that you may write to.")


def _progress(evaluation: Evaluation, identity: object, resume: bool) -> Progress | None:
    free = all(name.startswith(PREFIX) for name in evaluation.models)
    try:
        progress = Progress(identity, resume=resume)
    except SetupError:
        if resume or not free:
            raise
        return None
    if resume:
        evaluation.resume(progress.earlier)
    elif progress.unfinished:
        print("Starting afresh. --resume would go on with an earlier, unfinished eval.", file=sys.stderr)
    return progress


def _run(evaluation: Evaluation, progress: Progress | None) -> bool:
    """Returns whether it was interrupted."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable())
    handler.setLevel(logging.ERROR)  # A tool's own exceptions. The report tells of the rest.
    logging.getLogger("guarita").addHandler(handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` leaves it ignored.
    on_term = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}"))
    bar = Bar(*columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False)
    done = sum(trial.is_scored for trial in evaluation.trials)
    task, failed = bar.add_task("", total=evaluation.total, completed=done), 0

    def finished(trial: Trial) -> None:
        nonlocal failed
        if progress:
            progress.add(trial)
        failed += trial.status == "failed"
        spent = f", {rounded_usd(evaluation.purse.spent)} spent" if evaluation.purse.spent else ""
        bar.update(task, advance=1, description=f"{failed} failed{spent}")

    try:
        with redirect_stdout(sys.stderr), bar:  # Tools may print.
            asyncio.run(evaluation.run(finished))
    except KeyboardInterrupt:
        return True
    finally:
        signal.signal(signal.SIGTERM, on_term)
        logging.getLogger("guarita").removeHandler(handler)
        if progress:
            progress.close()
    return False


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _print(report: Report, html: Path | None) -> None:
    cases, tries = report.models[0].cases, f", {report.repeat} tries of each" * (report.repeat > 1)
    _say(f"{report.suite}: {cases:,} case{'s' * (cases != 1)}{tries}. Rates are shown as (count/of; 95% interval).")
    print()
    print_table(["", *(score.model for score in report.models)], [[label, *cells] for label, cells in report.rows()])
    print("\n" * bool(report.comparisons), end="")
    for comparison in report.comparisons:
        _say(str(comparison))
    for score in report.models:
        failed = [result for result in score.results if result.failures]
        if failed:
            _say(f"{score.model} failed {len(failed):,}" + f"; the first {_SHOWN}:" * (len(failed) > _SHOWN), "\n")
        for result in failed[:_SHOWN]:
            _say(f"{result.case}: {result.failures[0].problems[0]}", "  ")
    notes = report.notes
    if len(notes) > 2 * _SHOWN:
        notes = [*notes[:_SHOWN], f"({len(notes) - _SHOWN - 1} more notes are in --json and --html.)", notes[-1]]
    closing = [f"The report is in {html}."] if html else []
    if not html and any(score.failed for score in report.models):
        closing = ["For every failed transcript, add --html report.html."]
    lines = [*notes, *closing, *(f"FAILED: {each}" for each in report.gate)]
    for number, line in enumerate(lines):
        _say(line, "" if number else "\n")


def _say(text: str, before: str = "") -> None:
    print(before + " ".join(printable(text).split()))


def _page(report: Report) -> bytes:
    from guarita.evals.page import page

    return page(report)


def _write(path: Path | None, content: Callable[[], bytes]) -> None:
    if path is not None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content())
        except OSError as error:
            advice = "Mend that or name another file, and add --resume: no try is paid for again."
            raise SetupError(f"Cannot write {path}: {error.strerror}. {advice}") from None
