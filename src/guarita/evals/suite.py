"""An agent's tools and options, with the cases that it must pass."""

import copy
import inspect
import re
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    asynccontextmanager,
    suppress,
)
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from guarita.agent.agent import Agent
from guarita.agent.limits import Limits
from guarita.agent.loop import Model
from guarita.evals.benches import Benches
from guarita.evals.cases import Case, Checked, Expect, Where, caller, unknown
from guarita.evals.checking import Checker
from guarita.evals.judging import judge
from guarita.evals.playing import Played
from guarita.evals.scripted import Actor
from guarita.evals.trials import Attempt, Verdict
from guarita.evals.values import Missing, at_path
from guarita.testing import Script, ScriptedModel
from guarita.tools.context import DefinitionError, Principal
from guarita.tools.definition import Tool
from guarita.wire.errors import SetupError

_CHOSEN_BY_THE_EVAL = ("model", "tools", "database", "base_url", "api_key", "config")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Suite:
    """`deps` makes each try's fresh state, from the case's `given`. It may be async, or a context manager.

    `options` are those of `Agent`, such as `instructions`, `settings`, `checks` and `limits`.
    """

    def __init__(
        self,
        name: str,
        tools: Iterable[Tool],
        cases: Iterable[Case],
        *,
        deps: Callable[..., Any] | None = None,
        principal: Principal | str | None = None,
        options: Mapping[str, Any] | None = None,
        where: Where | None = None,
    ) -> None:
        where = where or caller()
        self.name, self._deps, self._options = name, deps, dict(options or {})
        self.notes: list[str] = []
        self._tools = _checked_tools(tools, self._options, where)
        if deps is not None and not callable(deps):
            raise where.error("`deps` must be a class or function, so that each case gets fresh state.", "deps")
        checker = Checker(self._tools, deps, principal)
        lines: dict[str, int] = {}
        self.cases: list[Checked] = []
        for case in cases:
            if not isinstance(case, Case):
                raise where.error(f"each of `cases` must be a Case, not {type(case).__name__}.")
            self.cases.append(checker.case(case))
            if case.id in lines:
                raise case.where.error(f"the case on line {lines[case.id]} has the id {case.id!r} too.", "id")
            lines[case.id] = case.where.line
        if not self.cases:
            raise where.error("the suite has no cases.", "cases")

    def fingerprint(self, case: Checked) -> str:
        return _digest(self._fingerprint, case, _source(case.check))

    def script(self, case: Checked, manner: str) -> Script:
        return Actor(case, self._tools, manner, self._examples)

    @asynccontextmanager
    async def opened(
        self, cases: Sequence[Checked], settings: Mapping[str, Any], steps: int | None
    ) -> AsyncIterator[Attempt]:
        await self._check_state(cases)
        options = {**self._options, "settings": {**(self._options.get("settings") or {}), **settings}}
        if steps is not None:
            options["limits"] = replace(options.get("limits") or Limits(), steps=steps)
        with TemporaryDirectory(prefix="guarita-eval-") as folder:
            benches = Benches(Path(folder), list(self._tools.values()), options)
            try:
                yield partial(self._attempt, benches)
            finally:
                await benches.close()

    async def _attempt(self, benches: Benches, case: Checked, model: Model) -> Verdict:
        async with self._fresh(case) as deps, benches.lend(model, case) as bench:
            played = Played(bench.agent, case, deps)
            await played.play()
            if any(run.unsettled for run in played.runs.values()):
                await bench.agent.close()  # It waits for a write that outlived its timeout, whose effect counts.
            if bench.rig.mistake is not None:
                raise bench.rig.mistake
            return await judge(played, bench.rig.executions)

    @asynccontextmanager
    async def _fresh(self, case: Checked) -> AsyncIterator[Any]:
        async with AsyncExitStack() as stack:
            try:
                deps = self._deps and self._deps(**copy.deepcopy(case.given))
                deps = await deps if inspect.isawaitable(deps) else deps
                if isinstance(deps, AbstractAsyncContextManager):
                    deps = await stack.enter_async_context(deps)
                elif isinstance(deps, AbstractContextManager):
                    deps = stack.enter_context(deps)
            except Exception as error:  # The user's own code runs here.
                raise case.where.error(f"`deps` failed: {type(error).__name__}: {error}", "given") from error
            yield deps

    async def _check_state(self, cases: Sequence[Checked]) -> None:
        """Makes each kind of starting state once, to find a failing `deps` or a misspelt path now."""
        alike: dict[str, list[Checked]] = {}
        for case in cases if self._deps else ():
            alike.setdefault(repr(case.given), []).append(case)
        for group in alike.values():
            async with self._fresh(group[0]) as deps:
                for path, case in {name: each for each in reversed(group) for name in each.state}.items():
                    try:
                        at_path(deps, path)
                    except Missing as missing:
                        if missing.names is not None:
                            problem = unknown("name", missing.part, missing.names)
                            raise case.where.error(f"in `state`, {path}: {problem}", "state", path) from None

    @cached_property
    def _examples(self) -> dict[str, Expect]:
        calls = (call for case in reversed(self.cases) for call in case.calls or ())
        return {call.tool: call for call in calls if call.arguments and call.outcome != "invalid_arguments"}

    @cached_property
    def _fingerprint(self) -> str:
        tools = self._tools.values()
        code = [self._deps, *self._options.values(), *(self._options.get("checks") or ())]
        code += [each.target for tool in tools for each in (tool.function, tool.authorize, tool.propose) if each]
        return _digest([tool.definition for tool in tools], self._options, sorted(set(map(_source, code))))


def _checked_tools(tools: Iterable[Tool], options: Mapping[str, Any], where: Where) -> dict[str, Tool]:
    known = [name for name in inspect.signature(Agent).parameters if name not in _CHOSEN_BY_THE_EVAL]
    for name in options:
        if name not in known:
            raise where.error(f"in `options`: {unknown('option', name, known)}", "options")
    if isinstance(tools, Tool):
        tools = [tools]
    if not isinstance(tools, Iterable):
        raise where.error("`tools` must be a list of tools.", "tools")
    try:
        # It is never opened, so it makes no file.
        agent = Agent(ScriptedModel([]), tools, database="sqlite:///unused.db", **options)
    except (DefinitionError, SetupError) as error:
        raise where.error(str(error), "settings" if "`settings`" in str(error) else "tools") from None
    if not agent.toolbox.pipeline.tools:
        raise where.error("the suite has no tools.", "tools")
    return agent.toolbox.pipeline.tools


def _source(code: Any) -> str:
    """Stands for the whole file that defines a function or class, since its helpers are likely there too."""
    with suppress(TypeError, OSError):
        file = Path(inspect.getfile(inspect.unwrap(code)))
        return sha256(file.read_bytes()).hexdigest()
    return ""


def _digest(*parts: Any) -> str:
    plain = [replace(part, principal=_steady(part.principal)) if isinstance(part, Checked) else part for part in parts]
    return sha256(_ADDRESS.sub("", ascii(plain)).encode()).hexdigest()[:20]


def _steady(principal: Principal) -> Any:
    return principal.id, principal.tenant, sorted(principal.roles), principal.language  # A set's order varies.
