"""Every case on every model, several at a time."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from hashlib import sha256
from os import PathLike
from typing import Any

from guarita.agent.loop import Model, name_of
from guarita.config import Config, load_config
from guarita.evals.cases import unknown
from guarita.evals.models import Meter, Purse, require_usable
from guarita.evals.report import Report, summarize
from guarita.evals.scripted import MANNERS, PREFIX
from guarita.evals.trials import Attempt, Scorable, Trial, Verdict, clipped, written
from guarita.router.router import Router
from guarita.testing import ScriptedModel
from guarita.wire.errors import SetupError
from guarita.wire.money import rounded_usd, to_picos

ConfigSource = Config | str | PathLike[str] | None

# So many outages in a row are a dead provider or a wrong key, and the rest would only wait to fail.
_GIVE_UP_AFTER = 8


class Evaluation:
    """Whatever stops `run`, `report` has all that was scored."""

    def __init__(
        self,
        suite: Scorable,
        models: Sequence[str | Model],
        *,
        config: ConfigSource = None,
        cases: Sequence[Any] | None = None,
        repeat: int = 1,
        concurrency: int = 4,
        max_cost: Decimal | float | None = None,
        settings: Mapping[str, Any] | None = None,
        max_steps: int | None = None,
    ) -> None:
        if isinstance(models, str) or not models or repeat < 1 or concurrency < 1:
            raise SetupError("An eval needs a list of models, and a `repeat` and `concurrency` of at least 1.")
        self.suite, self.cases, self.repeat = suite, suite.cases if cases is None else cases, repeat
        self.models = {name_of(model): model for model in models}
        self.trials: list[Trial] = []
        self.purse = Purse(None if max_cost is None else to_picos(Decimal(str(max_cost))))
        self._concurrency, self._settings, self._steps = concurrency, dict(settings or {}), max_steps
        self._config = config if isinstance(config, Config) else None
        self._identities = {name: self._identify(name, config) for name in self.models}
        self._fingerprints = {case.id: suite.fingerprint(case) for case in self.cases}
        self._outages: Counter[str] = Counter()
        self._notes: list[str] = []

    @property
    def total(self) -> int:
        return len(self.cases) * len(self.models) * self.repeat

    def resume(self, earlier: Sequence[Trial]) -> None:
        """Keeps the tries whose case, tools, options and model are still the same. All that was spent counts."""
        kept: set[tuple[str, str, int]] = set()
        stale = kept.copy()
        for trial in earlier:
            self.purse.spent += trial.cost or 0
            key = (trial.model, trial.case, trial.number)
            if trial.case not in self._fingerprints or trial.number > self.repeat or key in kept:
                continue
            current = trial.fingerprint == self._fingerprint(trial.model, trial.case)
            if current:
                self.trials.append(trial)
            if trial.is_scored:
                (kept if current else stale).add(key)
        changed = f" {len(stale - kept):,} were run again, because the suite or the model has changed since."
        self._notes.append(f"Resumed with {len(kept):,} tries already scored.{changed * bool(stale - kept)}")

    async def run(self, finished: Callable[[Trial], None] = lambda _: None) -> None:
        router = None if self._config is None else Router(self._config)
        jobs = self._jobs()

        async def work(attempt: Attempt) -> None:
            for case, name, number in jobs:
                await self._try(attempt, router, case, name, number, finished)
                await asyncio.sleep(0)  # A scripted model never waits, and Ctrl-C must get its turn.

        try:
            async with (
                self.suite.opened(self.cases, self._settings, self._steps) as attempt,
                asyncio.TaskGroup() as group,
            ):
                for _ in range(min(self._concurrency, self.total)):
                    group.create_task(work(attempt))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
        finally:
            if router is not None:
                await router.close()

    def report(self) -> Report:
        report = summarize(self.suite.name, self.cases, list(self.models), self.repeat, self.trials, [*self._notes])
        if self.purse.is_empty and not report.complete:
            cap, spent = (rounded_usd(each) for each in (self.purse.cap, self.purse.spent))
            report.notes.append(f"Stopped at the spending cap of {cap}, having spent {spent}.")
        for score in report.models:
            if outage := next((each.outage for each in score.results if each.outage), None):
                dropped = f" It was dropped after {_GIVE_UP_AFTER} in a row." * self._is_down(score.model)
                report.notes.append(f"{score.model} had outages, which are not scored.{dropped} The first: {outage}")
            if score.cost is None:
                report.notes.append(f"{score.model} has no known price. Give it one in guarita.toml to see its cost.")
        report.notes += self.suite.notes
        return report

    def _identify(self, name: str, config: ConfigSource) -> str:
        """Checks that a model can be called, and gives what makes it the same model on resuming."""
        behind: list[Any] = []
        if not isinstance(self.models[name], str):
            pass
        elif name.startswith(PREFIX) or name == PREFIX[:-1]:
            if name.removeprefix(PREFIX) not in MANNERS:
                raise SetupError(f"--model: {unknown('scripted model', name, [PREFIX + each for each in MANNERS])}")
        else:
            if self._config is None:
                self._config = load_config(None if config is None else str(config))
            endpoints = require_usable(self._config, name)
            if self.purse.cap is not None and any(each.price is None for each in endpoints):
                raise SetupError(
                    f"{name} has no known price, so a spending cap could not hold. Give its endpoint a `price` in "
                    "guarita.toml (price = { input = 0, output = 0 } if it is free), or leave the cap out."
                )
            behind = [(each.tag, each.model) for each in endpoints]
        return sha256(ascii([behind, sorted(self._settings.items()), self._steps]).encode()).hexdigest()[:8]

    def _fingerprint(self, model: str, case: str) -> str:
        return self._identities[model] + self._fingerprints[case]

    def _is_down(self, model: str) -> bool:
        return self._outages[model] >= _GIVE_UP_AFTER

    def _jobs(self) -> Iterator[tuple[Any, str, int]]:
        """Case by case, so that an eval which ends early has still given each model the same cases."""
        done = {(trial.case, trial.model, trial.number) for trial in self.trials if trial.is_scored}
        for number in range(1, self.repeat + 1):
            for case in self.cases:
                for name in self.models:
                    if (case.id, name, number) not in done and not self.purse.is_empty and not self._is_down(name):
                        yield case, name, number

    async def _try(
        self,
        attempt: Attempt,
        router: Router | None,
        case: Any,
        name: str,
        number: int,
        finished: Callable[[Trial], None],
    ) -> None:
        model: Any = self.models[name]
        if isinstance(model, str):
            manner = name.removeprefix(PREFIX)
            model = ScriptedModel(self.suite.script(case, manner), name=name) if manner != name else router
        meter = Meter(name, model, self.purse)
        status: Any = "unfinished"
        verdict = Verdict()
        try:
            verdict = await attempt(case, meter)
            if not (meter.capped and verdict.outage):
                status = "outage" if verdict.outage else "failed" if verdict.problems else "passed"
                verdict.outage = verdict.outage and clipped(verdict.outage, 500)
                self._outages[name] = self._outages[name] + 1 if verdict.outage or self._is_down(name) else 0
        finally:  # A try that was cut short has still been paid for.
            fingerprint, seconds = self._fingerprint(name, case.id), round(meter.seconds, 6)
            trial = Trial(name, case.id, number, fingerprint, status, verdict, meter.tokens, meter.cost, seconds)
            self.trials.append(trial)
            finished(trial)


async def evaluate(suite: Scorable, models: Sequence[str | Model], **options: Any) -> Report:
    """`options` are `config`, `cases`, `repeat`, `concurrency`, `max_cost`, `settings` and `max_steps`."""
    evaluation = Evaluation(suite, models, **options)
    await evaluation.run()
    return evaluation.report()


def assert_passes(suite: Scorable, case: Any, model: str | Model, **options: Any) -> None:
    """For pytest. A model's mistake is an `AssertionError` with the transcript; an outage is a `ConnectionError`."""
    __tracebackhide__ = True
    report = asyncio.run(evaluate(suite, [model], cases=[case], **options))
    for failure in report.models[0].results[0].failures:
        raise AssertionError("\n".join([*failure.problems, "", written(failure.transcript)]))
    if not report.complete:
        raise ConnectionError(" ".join(report.notes))
