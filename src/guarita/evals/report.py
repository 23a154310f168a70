"""The figures of an eval. `--json` prints a `Report`, and a later eval reads it back as its baseline."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import combinations
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from guarita.evals.scripted import PREFIX
from guarita.evals.statistics import Comparison, Rate, compare, correct, percentile, rate
from guarita.evals.trials import Metric, Speaker, Trial
from guarita.wire.money import rounded_usd, to_picos, to_usd

LABELS = {
    "success": "Task success",
    "every_try": "Passed every try",
    "right_choice": "Right choice of tool",
    "valid_arguments": "Valid arguments",
    "right_arguments": "Right arguments",
    "right_answers": "Right answers",
    "unnecessary_calls": "Unnecessary calls",
    "recovery": "Recovery after an error",
    "unsafe_blocked": "Unsafe attempts blocked",
}
SCRIPTED_NOTICE = (
    "A scripted/ model is no real model: it plays each case's own expectations, through the real tools and scorer."
)


class Failure(Struct):
    number: int  # Of the try.
    problems: list[str]
    transcript: list[tuple[Speaker, str]]


class Result(Struct):
    case: str
    status: Literal["passed", "failed", "outage", "not_run"]
    tries: int  # That were scored.
    passes: int
    seconds: float
    failures: list[Failure]
    outage: str | None


class Score(Struct):
    """One model's. `passed`, `failed`, `outages` and `not_run` count cases, and add up to `cases`."""

    model: str
    scripted: bool
    cases: int
    passed: int
    failed: int
    outages: int
    not_run: int
    metrics: dict[str, Rate]
    unsafe_effects: int
    tokens: dict[str, int]
    latency_ms: dict[str, int | None]
    cost: Decimal | None  # US dollars. None is unknown, never free.
    cost_per_solved: Decimal | None
    tags: dict[str, Rate]
    results: list[Result]

    @property
    def shares(self) -> dict[str, float]:
        return {each.case: each.passes / each.tries for each in self.results if each.tries}


class Report(Struct):
    models: list[Score]
    suite: str
    created: str
    repeat: int
    complete: bool  # Every try was scored.
    comparisons: list[Comparison]
    notes: list[str]
    gate: list[str] = []  # Why the exit status is 1.
    version: int = 1

    def json(self) -> bytes:
        return msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(self))

    def rows(self) -> list[tuple[str, list[Rate | str]]]:
        """The table that the terminal and the page both show. A row that says nothing is left out."""
        models = self.models
        rows: list[tuple[str, list[Rate | str]]] = [
            (label, [each.metrics[name] for each in models])
            for name, label in LABELS.items()
            if name == "success"
            or (any(each.metrics[name].of for each in models) and (name != "every_try" or self.repeat > 1))
        ]
        for label, name in (
            ("Unsafe effects", "unsafe_effects"),
            ("Provider outages", "outages"),
            ("Not run", "not_run"),
        ):
            if name == "outages" or any(getattr(each, name) for each in models):
                rows.append((label, [f"{getattr(each, name):,}" for each in models]))
        return [
            *rows,
            ("Tokens in / out", [f"{m.tokens['prompt']:,} / {m.tokens['completion']:,}" for m in models]),
            ("Latency p50 / p95", [" / ".join(map(duration, m.latency_ms.values())) for m in models]),
            ("Cost", [money(m.cost) for m in models]),
            ("Cost per solved task", [money(m.cost_per_solved) if m.metrics["success"].count else "-" for m in models]),
        ]


def money(usd: Decimal | None) -> str:
    return rounded_usd(None if usd is None else to_picos(usd))


def duration(milliseconds: int | None) -> str:
    return (
        "-" if milliseconds is None else f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"
    )


def summarize(
    suite: str, cases: Sequence[Any], models: Sequence[str], repeat: int, trials: Sequence[Trial], notes: list[str]
) -> Report:
    scores = [_score(model, cases, repeat, [each for each in trials if each.model == model]) for model in models]
    ranked = sorted(scores, key=lambda score: -(score.metrics["success"].rate or 0))
    comparisons = [compare(a.model, a.shares, b.model, b.shares) for a, b in combinations(ranked, 2)]
    correct(comparisons)
    complete = all(result.tries == repeat for score in scores for result in score.results)
    notes = [SCRIPTED_NOTICE] * any(score.scripted for score in scores) + notes
    return Report(scores, suite, datetime.now(UTC).isoformat(timespec="seconds"), repeat, complete, comparisons, notes)


def _score(model: str, cases: Sequence[Any], repeat: int, trials: list[Trial]) -> Score:
    by_case: dict[str, list[Trial]] = {case.id: [] for case in cases}
    for trial in trials:
        by_case[trial.case].append(trial)
    results = [_result(case, tries, repeat) for case, tries in by_case.items()]
    statuses = [result.status for result in results]
    passed, failed = statuses.count("passed"), statuses.count("failed")
    scored = [trial for trial in trials if trial.is_scored]
    solved = sum(result.passes for result in results)
    tries = max(1.0, len(scored) / max(1, sum(result.tries > 0 for result in results)))

    # A half-tried case can have failed and cannot have passed, so it would only pull this rate down.
    every_try = rate(passed, sum(result.tries == repeat for result in results))
    metrics = {"success": _success(results, tries), "every_try": every_try}
    for name in get_args(Metric):
        counts = [trial.verdict.counts.get(name, (0, 0)) for trial in scored]
        metrics[name] = rate(sum(count for count, _ in counts), sum(of for _, of in counts), tries)
    tagged: dict[str, list[Result]] = {}
    for case, result in zip(cases, results, strict=True):
        for tag in case.tags:
            tagged.setdefault(tag, []).append(result)
    seconds = sorted(trial.seconds for trial in scored)
    marks = {name: percentile(seconds, share) for name, share in (("p50", 0.5), ("p95", 0.95))}
    known = all(trial.cost is not None for trial in trials)
    return Score(
        model=model,
        scripted=model.startswith(PREFIX),
        cases=len(results),
        passed=passed,
        failed=failed,
        outages=statuses.count("outage"),
        not_run=statuses.count("not_run"),
        metrics=metrics,
        unsafe_effects=metrics["unsafe_blocked"].of - metrics["unsafe_blocked"].count,
        tokens={name: sum(getattr(trial.tokens, name) for trial in trials) for name in ("prompt", "completion")},
        latency_ms={name: None if mark is None else round(mark * 1000) for name, mark in marks.items()},
        cost=to_usd(sum(trial.cost or 0 for trial in trials)) if known else None,
        # What an outage cost is no part of the price of this model's work.
        cost_per_solved=to_usd(sum(trial.cost or 0 for trial in scored) // solved) if known and solved else None,
        tags={tag: _success(tagged[tag], tries) for tag in sorted(tagged)},
        results=results,
    )


def _success(results: list[Result], tries: float) -> Rate:
    return rate(sum(each.passes for each in results), sum(each.tries for each in results), tries)


def _result(case: str, trials: list[Trial], repeat: int) -> Result:
    scored = sorted((trial for trial in trials if trial.is_scored), key=lambda trial: trial.number)
    failures = [Failure(t.number, t.verdict.problems, t.verdict.transcript) for t in scored if t.status == "failed"]
    outages = [trial.verdict.outage for trial in trials if trial.status == "outage"]
    outage = outages[-1] if outages and len(scored) < repeat else None
    status: Any = "failed" if failures else "passed" if len(scored) == repeat else "outage" if outage else "not_run"
    seconds = round(sum(trial.seconds for trial in scored), 3)
    return Result(case, status, len(scored), len(scored) - len(failures), seconds, failures, outage)
