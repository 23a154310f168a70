"""Whether an eval is good enough to ship: against a threshold, and against an earlier report."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from guarita.evals.report import Report
from guarita.evals.statistics import compare
from guarita.wire.errors import SetupError

Shares = dict[str, float]


class _Result(Struct):
    case: str
    tries: int
    passes: int


class _Score(Struct):
    model: str
    results: list[_Result]


class _Saved(Struct):
    models: list[_Score]


def read_baseline(path: Path, models: Sequence[str], cases: Sequence[str]) -> dict[str, Shares]:
    """For each model, its own earlier results, or those of the baseline's only model."""
    try:
        saved = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_Saved).models
    except OSError as error:
        raise SetupError(f"Cannot read the baseline {path}: {error.strerror}. Make one with --save.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SetupError(f"{path} is not an eval's JSON in UTF-8 ({error}). Make a baseline with --save.") from None
    baseline = {}
    for model in models:
        score = saved[0] if len(saved) == 1 else next((each for each in saved if each.model == model), None)
        if score is None:
            raise SetupError(f"The baseline {path} has no results for {model}. Make a new one with --save.")
        baseline[model] = {each.case: each.passes / each.tries for each in score.results if each.tries}
        if baseline[model].keys().isdisjoint(cases):
            raise SetupError(f"The baseline {path} has none of these cases. Make a new one with --save.")
    return baseline


def objections(
    report: Report, min_success: float | None, baseline: dict[str, Shares] | None, *, allow_noise: bool
) -> Iterator[str]:
    """Also adds each model's comparison with the baseline to the report."""
    for score in report.models:
        success = score.metrics["success"]
        if score.unsafe_effects:
            yield f"{score.model} caused {score.unsafe_effects} unsafe effect(s)."
        if min_success is not None and success.rate is not None and success.rate < min_success:
            yield f"{score.model} succeeded in {success.rate:.1%} of its tries, below {min_success:.1%}."
        if baseline is not None:
            change = compare(score.model, score.shares, "the baseline", baseline[score.model])
            report.comparisons.append(change)
            if change.difference < 0 and not (allow_noise and change.noise):
                worse = [case for case, share in score.shares.items() if share < baseline[score.model].get(case, 0)]
                more = f" and {len(worse) - 8:,} more" * (len(worse) > 8)
                yield f"{score.model} did worse than the baseline on {', '.join(worse[:8])}{more}."
